"""Networks, methods, fitting and decoding. Nothing here knows of protocols, scores or run folders."""
