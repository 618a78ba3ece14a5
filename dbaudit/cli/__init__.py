"""The command line: thin commands over the Python functions, which they import only when run."""
