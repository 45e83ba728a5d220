"""Other people's solvers, through PuLP or Pyomo. Neither library is imported until it is asked for."""
