"""The edge between a caller and dbaudit: keywords, recipes, and errors in the caller's own words."""
