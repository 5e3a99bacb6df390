"""Opening data, and the dialogs that ask how to read it."""
