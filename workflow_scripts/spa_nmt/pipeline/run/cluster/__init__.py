"""The driver's side of a run on SLURM.

This extends Snakemake's scheduler and its SLURM plug-in, in part through names that neither
promises to keep. So both versions are pinned, and the tests run them on a real SLURM.
"""
