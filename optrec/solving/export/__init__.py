"""Gives a problem to other software: as a live PuLP or Pyomo model, or as an LP or MPS file."""
