"""The native exact engine.

`engine` is the solver and `runner` its threads. The rest are Numba kernels, in the order that a block meets them:

    entry     loops over blocks                 load      makes one whole numbers
    greedy    the buyer's rule                  search    the rounds that call the rest
    simplex   the linear relaxation             flips     enumerates changes to its optimum
    swaps     the same, for a full slate        states    the knapsack dynamic program
    reduce    fixes and tightens                table     a dense program, for flat margins
    tree      branch and bound                  tabu      good answers under many limits
    remainders   a search that the table guides
"""
