#!/usr/bin/env bash
#SBATCH --job-name=spa-driver
#SBATCH --cpus-per-task=2
#SBATCH --mem=12G
#SBATCH --time=1-0
#SBATCH --requeue
#SBATCH --output=driver-%j.log
#SBATCH --open-mode=append
# The workflow's driver as a batch job. It needs no network after `spa fetch --profile slurm`.
# With `spa` on the PATH:   sbatch [--time=12:00:00] slurm/driver.sbatch [snakemake arguments]
# Before its time is up it has itself requeued, until the work is done or has failed.
set -euo pipefail
export SPA_DRIVER_JOB=$SLURM_JOB_ID
exec spa run --profile slurm "$@"
