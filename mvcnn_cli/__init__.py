"""The `mvcnn` command. Each subcommand imports only what it uses."""
