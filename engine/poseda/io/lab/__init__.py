"""A lab's folder: its recordings, and the tables that keep every decision about them."""
