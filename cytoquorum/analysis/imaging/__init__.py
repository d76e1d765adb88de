"""Reading microscope files, showing them, and cutting objects out of them."""
