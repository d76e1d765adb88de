"""The analysis in words and tables, for the site, the terminal and report.html alike."""
