"""The poseda window. Views subscribe to one `Session`, never to each other."""
