"""Saving models, tables, figures and animations from the window."""
