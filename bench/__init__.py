"""Benchmarks. Run one with `python -m bench.NAME`; public data comes from the folder in DBAUDIT_DATA."""
