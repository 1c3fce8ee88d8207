"""Token and sequence measures."""
