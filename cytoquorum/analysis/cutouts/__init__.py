"""Features and classifiers for cutouts."""
