"""Class counts, frequency groups, thresholds and samplers."""
