"""What a model's density says with no sampler: its values at many points, and its form."""
