"""An Instance and a Model become a Program, the flat arrays that solvers see."""
