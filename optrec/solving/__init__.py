"""From an instance and a model to a checked Result. `pipeline` has the stages in order."""
