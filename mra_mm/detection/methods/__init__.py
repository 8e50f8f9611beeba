"""What the papers are about: losses, mixing, mutual learning, AHRL, calibration and second stages."""
