"""The closed forms. Import the module that you need: none of them loads PyMC or ArviZ."""
