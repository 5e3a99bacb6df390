"""Files in, recordings out. Nothing outside this package knows a file format."""
