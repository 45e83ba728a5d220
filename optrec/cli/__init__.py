"""The command line: options in `main`, what each command does in `commands`, and how it looks in the rest."""
