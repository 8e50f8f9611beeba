"""A run's folder: its config, checkpoints, logs and scores, and the migration of old ones."""
