"""Files in and out. Nothing outside this package knows a format of motion or labels."""
