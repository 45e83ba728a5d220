"""From receipts to scores.

`settings` says what counts as evidence and which method to use; `history` weighs the receipts into a sparse matrix;
the `methods` rank from that, all through `sparse_products` and its `kernels`; `holdout` and `calibration` make
probabilities of the result. `scorer` puts these together, `archive` stores it, and `shop` and `folder` make a whole
instance.
"""
