"""One module for each group of subcommands. Each imports its work only when it runs."""
