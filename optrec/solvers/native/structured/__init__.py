"""The structured search: slates whose limits and terms are functions of grouped sums, solved without linearising.

Each group of each sum is a *row*, with a piecewise-linear function that is minus infinity where a hard limit is broken.
Lagrangian relaxation gives every row a price. What is left is solved exactly by a dynamic program along the candidates,
which counts the picks, and knows either each pick's position or which groups of one *main* grouping have a pick. Its
table then bounds a depth-first search.

    runner        runs the kernels over a Program
    slate_layout  says which Programs it accepts, and lays one out as arrays
    goals         restates the limits that have a priority
    memory        the task, and the arrays that the kernels work in
    search        the entry point, and branch and bound
    load          turns a block into rows and their functions
    order         orders the columns
    group_rows    values and bounds one row, and adds a pick to its rows
    ranks         bounds and values positions
    bound_table   the dynamic program
    pricing       looks for the prices that give the least bound
    depth_first   enumerates the slates that the table cannot rule out
    splits        chooses how to branch
"""
