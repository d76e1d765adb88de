"""The vote table, and readers for other tools' files."""
