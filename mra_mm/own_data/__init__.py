"""From a user's folder or annotation file to its description and a config: `mra-mm inspect` and `mra-mm init`."""
