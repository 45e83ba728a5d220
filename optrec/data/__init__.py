"""Files and frames become an Instance: checked tables, with ids mapped to positions."""
