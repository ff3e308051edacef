"""Decisions: whom a rule selects under each score, who gains and who loses, and at what cost."""
