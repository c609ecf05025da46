"""Sampling a model that has discrete free variables, by Metropolis within Gibbs.

What is learnt of a model only shapes proposals. Each is tested against the whole density, so a
wrong guess costs time and cannot bias the draws.
"""
