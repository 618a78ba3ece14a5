"""Choosing which items to delete from which baskets. Arrays in, arrays out."""
