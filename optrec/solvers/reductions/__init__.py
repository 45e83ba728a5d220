"""Reductions, as in cvxpy: each turns a Program into a simpler one, and maps the answer back.

priorities         settles the soft limits that come ahead of the objective, by solves in sequence
chain              chooses which of the following a solver needs
concave_segments   splits a candidate with a concave term into runs of falling value
linearisation      restates limits and terms with auxiliary variables and general rows
packs              counts quantities in packs
row_grouping       restates general rows as grouped sums, for the native engine
"""
