"""The Program: the variables and rows that solvers see, and the reductions that simplify it."""
