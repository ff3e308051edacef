"""The pipeline's stages: each reads files, calls the statistics in `core`, and writes results."""
