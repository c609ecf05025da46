"""Checks against the model's density, to rounding, which need no sampler."""
