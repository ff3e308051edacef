"""One module for each topic of a report: its lines in the opening summary, and its section."""
