"""The review console at /ui: its files, and the documents that they fetch."""
