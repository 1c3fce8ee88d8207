"""The exact backend, in plain torch, for any device."""
