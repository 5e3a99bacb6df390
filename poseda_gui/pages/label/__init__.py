"""The Label tab: its state, and its parts."""
