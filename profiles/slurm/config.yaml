# A Slurm cluster: snakemake --profile slurm. Each job sizes itself; docs/cluster.md says how.
executor: slurm
jobs: 100

# Your site. Uncomment what it needs.
default-resources:
  # slurm_account: my-account
  # slurm_partition: cpu  # for every job without a GPU
  # gpu_partition: gpu    # for jobs with GPUs
  # gpu_type: a100
  # mem_mb_per_cpu: 1000  # where the site wants --mem-per-cpu and not --mem
  gpu_request: gpus       # `gres` where the site wants --gres=gpu:N and not --gpus=N

# A job that was preempted, or ran out of time or memory, starts again with more and keeps its finished chunks.
retries: 2
slurm-requeue: true
keep-going: true
rerun-incomplete: true

# Each result records what it was made from, so Snakemake's own records are not needed.
rerun-triggers: [mtime]

# Every file is written whole or not at all, so a failed job leaves nothing for Snakemake to delete.
keep-incomplete: true

# With sacct, the plugin waits for ever on a cancelled job, and on any job where accounting is off.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10
latency-wait: 60
