"""The values that each option may take. Signatures, stored records and the command line all take them from here."""

from typing import Literal

Engine = Literal["embedded", "spark"]
DecimalMark = Literal[".", ","]

Scale = Literal["none", "standard", "robust"]
Nulls = Literal["error", "drop", "median"]
Metric = Literal["euclidean", "cosine", "haversine"]
CheckLevel = Literal["sampled", "exact"]
Level = Literal["decoys", CheckLevel]

Format = Literal["one-hot", "categories", "wide", "baskets", "fimi"]
BlankLines = Literal["count", "skip"]
Kind = Literal["all", "closed", "maximal"]
Unit = Literal["count", "fraction", "percent"]
Scheme = Literal["padded", "one-to-n", "one-to-one"]
Method = Literal["anneal", "wsda"]

DataFormat = Literal["parquet", "csv", "fimi"]
IfExists = Literal["error", "reuse"]
