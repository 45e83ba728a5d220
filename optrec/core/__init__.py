"""What every stage uses, and which knows nothing of shops: errors, exact decimals, clocks, workers and files."""
