"""Requests, replies, and the table of operations that every interface is driven by."""
