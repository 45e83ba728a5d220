"""The native exact engine.

`engine` is the solver, and `runner` its threads. `kernel` marks a function for `compiled` to compile. The kernels work
in `memory`, and a block meets them in this order:

    entry       loops over blocks
    load        makes one whole numbers; `market` charges it for shared limits
    greedy      the buyer's rule
    search      the rounds that call the rest
    simplex     the linear relaxation
    flips       enumerates changes to its optimum
    dearest     searches a short slate from its dearest item down
    states      the knapsack dynamic program
    tabu        good answers under many limits
    reduce      fixes and tightens
    table       a dense program for flat margins; `remainders` is a search that it guides
    tree        branch and bound
"""
