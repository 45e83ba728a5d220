"""The independent check. It works from the tables and the model, never from the Program,
so that a fault in formulating cannot hide itself."""
