"""Counting near rows. Arrays in, arrays out."""
