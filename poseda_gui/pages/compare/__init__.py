"""The page that compares two results."""
