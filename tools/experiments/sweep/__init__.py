"""Running the paper's tables: what they hold, how their runs are scheduled, and where the results go."""
