"""The side bar: the people, the settings and the Train button."""
