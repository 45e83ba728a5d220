"""Questions that take several solves: the frontier, the Pareto set, why the picks are what they are, and `evaluation`.

`sweeps` solves a whole instance under many models. `user_problem` solves one user's slate, or a selection, many times.
"""
