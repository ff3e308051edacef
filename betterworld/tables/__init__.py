"""Finding, reading and writing people's tables: one reader, for training and for scoring."""
