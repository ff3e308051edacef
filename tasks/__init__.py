"""The stages: each reads, calls the core, validates and writes."""
