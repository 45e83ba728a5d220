"""What users share: solved as one block when the problem is small, and by pricing when it is large.

coupled         the problem, and the best that is known of it
monolithic      all the users as one block
shared_bounds   the shared rows, and the 0/1 switches that move their bounds
subproblem      what one partition does in a round
rounds          rounds of the method of multipliers
pricing         prices the rows until they hold, with every switch fixed
links           ties the picks to the switches
switching       sets the switches, by branch and bound
goals           makes misses least, for priorities and for limits that cannot be met
"""
