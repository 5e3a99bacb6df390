"""The functions of `import poseda`. The command line and the window do the same work through the same code."""
