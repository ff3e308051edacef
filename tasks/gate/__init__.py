"""The gate, which compares a new run with the current one."""
