"""Video: reading it, estimating poses from it, and drawing them over it."""
