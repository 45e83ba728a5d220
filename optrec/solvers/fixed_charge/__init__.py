"""Branch and bound for a single block with fixed charges, such as suppliers' fees, by Lagrangian relaxation.

`families` finds the structure, `dual` prices the rows that tie the families together, `core` solves for the columns
that those prices leave in doubt, and `search` branches on the indicators.
"""
