"""Builds the P4 reference and fills its tables."""
