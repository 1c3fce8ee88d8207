# The profile for `snakemake --profile slurm` and `spa run --profile slurm`. After editing it, try
# it with `spa run preflight --profile slurm`. `spa docs cluster` has the rest.

# ---- Your site: all that most clusters need changed is between these two lines. ----
default-resources:
  slurm_partition: cpu              # for text preparation
  # slurm_account: mylab
  # qos: normal
set-resources:
  gpu_jobs:                         # every rule that trains, stores, decodes or calibrates
    slurm_partition: gpu
    gpu: 1                          # or `gres: gpu:1`; asking for GPUs also selects the cuda engine
    # gpu_model: a100
  train:                            # the five train_* rules; each rule's own name works too
    runtime: 1440                   # minutes, within the partition's limit; training saves in time and goes on
    # gpu: 4                        # of one node, with four cores each; the effective batch stays the same
# resources: {gpu: 4}               # the most GPUs that the whole run uses at once
slurm-no-account: true              # remove this line if you set slurm_account
# ---- End of your site. Each rule's memory and time can be overridden above, too. ----

executor: slurm
scheduler: greedy
jobs: 50
local-cores: 2
retries: 2                          # for failures in a row; a job that made progress uses none
keep-going: true
rerun-incomplete: true
nolock: true                        # the driver and each job hold locks that end with them
latency-wait: 60
slurm-requeue: true
