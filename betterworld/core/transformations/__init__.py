"""Corrective transformations (L, τ): the protocol, the built-in kinds, and custom code."""
