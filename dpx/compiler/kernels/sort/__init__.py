"""Sorting the rows of a matrix: by radix, by ranking, or by a network of comparisons."""
