"""Schemas of all that is read or stored: study files, Parquet tables and JSON manifests."""
