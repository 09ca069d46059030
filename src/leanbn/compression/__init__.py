"""Compress a whole network: choose models, audit the answers, and report."""
