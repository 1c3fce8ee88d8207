"""Bundles, the transformer's forward pass and beam search, in plain torch."""
