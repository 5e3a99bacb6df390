"""What the window shows, and the work that keeps it current. There are no widgets here."""
