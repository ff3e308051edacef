"""The audit stage, and the tables that it adds to the core's own."""
