"""Checks that need no model. Each takes a source and its translation, and yields findings."""
