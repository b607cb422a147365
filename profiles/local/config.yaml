# One machine: snakemake --profile profiles/local, or readvec run.
cores: all

# One bad sample does not stop the others, and an interrupted run goes on where it was.
keep-going: true
rerun-incomplete: true

# Without `code` and `software-env`, so that an upgrade embeds nothing again.
rerun-triggers: [mtime, params, input]
