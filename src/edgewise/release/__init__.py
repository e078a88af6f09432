"""The release: what it holds, and its files."""
