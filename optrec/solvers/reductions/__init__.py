"""Reductions, as in cvxpy: each turns a Program into a simpler one, and maps the answer back.

chain           chooses the reductions that a solver needs
linearisation   restates limits and terms with auxiliary variables and general rows
row_grouping    restates general rows as grouped sums, for the native engine
"""
