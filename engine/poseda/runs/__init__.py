"""Protocols, the experiment around a fit, run folders and studies."""
