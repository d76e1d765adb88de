"""Every chart, drawn once, for the site and for reports."""
