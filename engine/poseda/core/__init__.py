"""The types that every other part shares. Nothing here reads a file or imports torch."""
