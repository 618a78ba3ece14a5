"""The Spark engine: the subjects' own kernels and macros, run on each partition through mapInArrow."""
