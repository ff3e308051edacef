"""How far a new run stands from the current one, beyond what sampling alone would give."""
