"""The reference backend, in plain torch, for any device and any `Network`."""
