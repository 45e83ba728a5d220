"""From receipts to scores.

`settings` says what counts as evidence and which method to use; `history` weighs the receipts into a sparse matrix;
the `methods` rank from that, all through `sparse_products` and its `kernels`; `holdout` and `calibration` make
probabilities of the result. `scorer` puts these together, and `archive` stores it.

`shop` makes a whole instance, from the items in `assortment`, the rows in `candidate_scores` and a `starting_model`.
`instance_folder` writes it.
"""
