"""The same problems, put to other solvers as a careful user would: one thread, no gap, and only solver time counted."""
