"""One module for each command. Each imports its heavy libraries inside `command`, so that `--help` is instant."""
