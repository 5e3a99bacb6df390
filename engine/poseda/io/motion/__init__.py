"""Motion files, read into poses."""
