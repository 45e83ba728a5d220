"""Till receipts and click logs: reading them, netting returns, and what they say of prices and budgets.

Input passes through these modules in order:

- `paths` finds the files, and `loading` takes each table through the next five steps.
- `orders` joins orders to their lines, and `vendors` matches a shop system's layout from `layouts/`.
- `headers` decides which column is which, and gives a `mapped.MappedTable`.
- `ambiguous_columns` stops where money may be misread, on the evidence of a `sample`.
- `statuses`, `discounts` and `currencies` apply those columns.
- `parsing` and `times` turn cells into arrays, and `overlaps` finds lines that several files repeat.
- `receipts` holds the result as `lines` and two `register`s, and `money` estimates prices and budgets from it.
"""
