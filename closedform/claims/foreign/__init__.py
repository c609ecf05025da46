"""Distributions of other libraries, given the methods of SciPy's."""
