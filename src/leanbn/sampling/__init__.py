"""Approximate inference: drawing worlds, weighting them, Gibbs chains and loopy propagation."""
