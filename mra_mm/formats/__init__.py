"""Users' files: one reader a format, into one description, and the one image decoder. Nothing here imports torch."""
