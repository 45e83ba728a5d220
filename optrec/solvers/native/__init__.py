"""The native exact engine.

`engine` is the Python face. The other modules are Numba kernels, in the order that a block meets them:
`load` makes it whole numbers, `simplex` relaxes it, `flips` and `states` search the few changes to the
relaxed answer that could still pay, and `search` ties these together and branches when they do not finish.
"""
