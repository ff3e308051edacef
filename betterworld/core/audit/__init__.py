"""Judging a frozen score: Definitions 2 and 3, flags, group rates and unlisted subgroups."""
