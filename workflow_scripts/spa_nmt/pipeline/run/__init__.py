"""What runs beside Snakemake: the launch, estimates, the status and the engine's installation."""
