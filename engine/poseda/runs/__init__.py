"""Finished and unfinished runs, in memory and as folders."""
