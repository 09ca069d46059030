"""Parameters from cases."""
