"""Counting itemsets. Items are codes from 0; arrays in, arrays out."""
