"""One module for each topic: its lines for the first screen, and its section of evidence."""
