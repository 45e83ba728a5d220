"""The native exact engine.

`runner` runs the kernels over a Program, which `batch` lays out as arrays. A call gets a `task`, and works in the
arrays of `memory`. A block meets the kernels in this order:

    entry                      loops over blocks
    load                       turns one into whole numbers
    augmented_lagrangian       charges it for what it takes of shared limits
    greedy                     takes the best value for its cost first
    simplex                    the linear relaxation
    search                     the rounds that call the rest
    strategies                 classifies the block, and holds the table of work budgets
    reduced_cost_enumeration   tries small changes to the relaxation's optimum
    lagrangian_dfs             searches a short slate depth first, from its highest price down
    knapsack_dp                the knapsack dynamic program, over an expanding core
    tabu                       finds good answers under many limits
    reduce                     fixes variables and tightens rows
    dense_dp                   a dynamic program in a dense table, for flat margins
    group_relaxation           a search that the table guides
    branch_and_bound           what is left

They share `block`, which moves the current point and keeps the best answer, and `packed_sort`, which sorts.

`structured` is a search of its own, for slates whose rules are not plain sums.

`kernel` marks a function for compiling. `compiled` does that, with `cache_key`, `linking`, `optimisation_passes` and
`pass_by_reference`.
"""
