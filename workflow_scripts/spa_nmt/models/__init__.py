"""Networks, checkpoints and bundles."""
