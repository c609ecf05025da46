"""Sampling a model that has discrete free variables, by Metropolis within Gibbs.

What is learnt of a model only shapes proposals. Each is tested against the whole density, so a
wrong guess costs time and cannot bias the draws.

Numba renews a cached function only when its own file changes. After editing a compiled function
here, delete this folder's `__pycache__`, or its callers in other files keep the old code.
"""
