"""Threads, Ctrl-C, compiled kernels and the choice of engine. Nothing here knows of tables."""
