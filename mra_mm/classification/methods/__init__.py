"""What the papers are about: losses, heads, mixing, mutual learning and second stages."""
