# One machine: snakemake --profile profiles/local, or readvec run.
cores: all

# One bad sample does not stop the others, and an interrupted run goes on where it was.
keep-going: true
rerun-incomplete: true

# Each result records what it was made from, so Snakemake's own records are not needed.
rerun-triggers: [mtime]

# Every file is written whole or not at all, so a failed job leaves nothing for Snakemake to delete.
keep-incomplete: true
