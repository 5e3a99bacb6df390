"""The page of time spent on each action."""
