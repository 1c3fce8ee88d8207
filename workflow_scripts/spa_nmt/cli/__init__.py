"""Argument parsing."""
