"""Loading an image, and augmenting whole batches."""
