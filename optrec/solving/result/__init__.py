"""A checked Solution becomes a Result: tables and a summary in the shop's own terms."""
