"""Solvers turn a Program into a Solution. They recognise structure, never the names of limits."""
