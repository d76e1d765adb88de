"""Pages. A view translates between HTTP and the modules one level up, and each module lists its own URLs."""
