"""One reader for each layout of vote file. Each returns a `Found`."""
