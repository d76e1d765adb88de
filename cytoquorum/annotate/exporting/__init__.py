"""Exports and releases: one archive format, written and read."""
