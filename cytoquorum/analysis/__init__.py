"""The science: arrays in, arrays and small dataclasses out. Nothing here imports Django."""
