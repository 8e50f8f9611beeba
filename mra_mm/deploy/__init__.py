"""Using a trained model: `mra-mm predict` and `mra-mm export`."""
