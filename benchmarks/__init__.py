"""`optrec bench`: optrec beside its peers.

`suites` yield the rows of `records`, which `meter` measures and in which `peers` take part. `harness` runs them
and saves the outcome, as worded by `write_up` and drawn by `plot`.
"""
