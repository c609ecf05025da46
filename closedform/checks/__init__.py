"""The sampler, the verdict and calibration. Nothing here knows a particular model."""
