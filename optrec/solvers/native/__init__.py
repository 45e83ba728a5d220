"""The native exact engine.

`engine` is the solver, and `runner` its threads. `kernel` marks a function for `compiled` to compile. The kernels work
in `memory`, and a block meets them in this order:

    entry                      loops over blocks
    load                       turns one into whole numbers
    augmented_lagrangian       charges it for what it takes of shared limits
    greedy                     takes the best value for its cost first
    search                     the rounds that call the rest
    simplex                    the linear relaxation
    reduced_cost_enumeration   tries small changes to the relaxation's optimum
    lagrangian_dfs             searches a short slate depth first, from its highest price down
    core_dp                    the knapsack dynamic program
    tabu                       finds good answers under many limits
    reduce                     fixes variables and tightens rows
    dense_dp                   a dynamic program in a dense table, for flat margins
    group_relaxation           a search that the table guides
    tree                       branch and bound
"""
