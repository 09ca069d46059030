"""Exact inference: plan a tree of pairwise contractions from shapes, then run it."""
