"""One module a command, each with `run(arguments, results)`, which may return an exit status."""
