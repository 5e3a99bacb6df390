"""Figures and players that the pages are made of."""
