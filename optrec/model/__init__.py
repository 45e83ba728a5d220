"""The model language, and its formulation as a Program over an instance. A model is data and never runs code."""
