"""Beyond the panel: dealing to a crowd, practice, hidden checks, warnings, adjudication and volunteers."""
