"""Classifying pixels from brush strokes."""
