"""Local models: the protocol, and one file per family."""
