"""Labels that a lab can defend."""
