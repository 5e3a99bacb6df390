"""The page that shows who differs, in what, and whether adaptation closed the gap."""
