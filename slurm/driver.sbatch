#!/usr/bin/env bash
#SBATCH --cpus-per-task=2
#SBATCH --mem=12G
#SBATCH --time=1-0
#SBATCH --output=driver-%j.log
# The workflow's driver as a batch job. It needs no network after `spa fetch --profile slurm`.
# With `spa` on the PATH:   sbatch [--time=7-0] slurm/driver.sbatch [snakemake arguments]
# If it runs out of time, submit it again: finished work is kept.
set -euo pipefail
exec spa run --profile slurm "$@"
