"""Benchmarks beside the fastest peers. Run each with `python -m benchmarks.NAME --help`."""
