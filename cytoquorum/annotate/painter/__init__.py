"""The pixel classifier on the site: classes, strokes, overlays, batches, comparisons and experiments."""
