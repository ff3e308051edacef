"""The check stage: test whether a correction can be learned, and offer alternatives if not."""
