"""The command line: `main` lists the `commands`, which share `options`, a `display` and a `progress` bar."""
