"""Corrections of outcome probabilities (learner L, map τ): interface, built-ins and custom code."""
