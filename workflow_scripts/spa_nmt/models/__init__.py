"""Networks, their checkpoints and bundles, and the families of models that can be imported."""
