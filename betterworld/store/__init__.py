"""The store: finished runs, the pointer to the current one, and the cache; on a disk or S3."""
