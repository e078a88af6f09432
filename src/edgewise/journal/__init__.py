"""What happens after a release: edges and verdicts in one append-only journal, replayed onto whichever is loaded."""
