"""The gate: checks of a new run's audit and drift that decide whether it is published."""
