"""Fresh copies of observed variables.

PyMC draws one whole copy a call. Here its graph is rebuilt twice: for the wanted rows alone, and
then for many points at once.
"""
