"""Models that estimate each item's label from its votes, one to a file. Probabilities are (labels, items)."""
