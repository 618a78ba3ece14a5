"""The private DuckDB in which Python runs the macros of sql/."""
