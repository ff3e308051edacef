"""Prefect flows, which wire the tasks together."""
