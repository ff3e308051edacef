"""The pipeline stage that audits a score, and the code that builds its diagnostic tables."""
