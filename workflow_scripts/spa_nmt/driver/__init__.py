"""What runs where Snakemake runs: the engine's installation, downloads and checks."""
