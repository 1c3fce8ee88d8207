"""The workflow, in four parts.

`config` reads the YAML, and `plan` turns it into a graph of jobs. `run` hands that graph to
Snakemake. `stages` holds what each job then does.
"""
