"""The model language: TOML files and the expressions in them. A model is data and never runs code."""
