"""Questions that take several solves: the frontier, the Pareto set, and why the picks are what they are.

`trials` solves a whole instance under many models. A `seat` solves one user's slate, or one selection, over and over.
"""
