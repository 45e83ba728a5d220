"""A module for each command, with `declare`, which adds its options, and `run`, which returns the exit code.

Only the chosen one is imported. Each leaves heavy imports to `run`, so that its help is instant.
"""
