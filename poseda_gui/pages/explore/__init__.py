"""The page of features, confusion and mistakes."""
