"""Limits that users share: solved `whole` when the problem is small, and by `pricing` when it is large."""
