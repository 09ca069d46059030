"""Causal reasoning: independence, explanation, intervention and reordering."""
