"""One table, or one family's cases, to one model."""
