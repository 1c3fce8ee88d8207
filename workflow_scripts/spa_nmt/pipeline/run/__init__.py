"""What runs where Snakemake runs: the engine's installation, the launch and the status."""
