"""Limits that users share: solved as one block when the problem is small, and by pricing when it is large."""
