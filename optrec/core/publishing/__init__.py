"""Every output is written through this package, so that a failure at any moment loses nothing.

- `draft`: the hidden folder in which an output is written, and from which it is published
- `replacement`: how several files take the place of earlier ones, and how that is settled after a failure
- `storage`: the operations that those two need, which `disk` and `store` provide
- `permissions`: what a new file inherits from the one that it replaces
"""
