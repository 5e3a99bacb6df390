"""Who and what each file shows, from the names of files and folders."""
