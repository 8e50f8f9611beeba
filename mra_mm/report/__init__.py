"""`mra-mm report`: what run folders hold, as one HTML page."""
