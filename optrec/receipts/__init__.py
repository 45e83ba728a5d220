"""Till receipts and click logs: reading them, netting returns, and what they say of prices and budgets."""
