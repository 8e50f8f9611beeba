"""A detector on a ViT's tokens: its boxes come from a trained pyramid, and its classes from the tokens themselves."""
