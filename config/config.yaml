# Every setting, at its default. Any of them can also be given as --config key=value.

# The sample sheet. Paths in it are relative to the sheet.
samples: config/samples.tsv

# The folder for everything that a run writes.
outdir: results

# A Hugging Face hub id, a local folder, or `kmer`.
# The Nucleotide Transformer weights are for non-commercial use only (CC BY-NC-SA 4.0).
# docs/models.md lists others, such as zhihan1996/DNABERT-2-117M (Apache-2.0).
model: InstaDeepAI/nucleotide-transformer-v2-50m-multi-species

# A branch, tag or commit on the hub. The commit that it resolves to is kept for the run.
revision: null

# The model that an adapter goes on, as a hub id or a folder, where the adapter's own record of it is wrong.
base_model: null

# What a row is. `read`: a read, pooled over windows if it is longer than the context. `window`: one window
# of a read. `joined`: one window of the sample's reads, concatenated.
unit: read

# Index into the hidden states, as in transformers. 0 is the embedding layer.
layer: -1

# `mean` or `max` over all tokens, special ones included; `cls`, the first token (encoders); `last`, the
# last token (decoders).
pooling: mean

# `forward`, or `both` to average a read with its reverse complement.
strand: forward

# The model's context, special tokens included, where its config misstates it.
max_tokens: null

# The arithmetic: `fp32`, `bf16`, `fp16`, `int8`, or `auto` for the fastest that passes the job's own check.
precision: auto

# The kernels: `auto` for the fastest that pass the job's own check, or one kind that docs/performance.md
# lists.
kernels: auto

# What the vectors are rounded to, `float16` or `float32`. The first halves a table's size.
output_dtype: float16

# `auto`, `cuda` or `cpu`. A job that was granted GPUs and cannot use them fails, unless this is `cpu`.
device: auto

# GPUs per node and embed job. `auto` takes all that are visible on a workstation, and goes by the sample's
# size on a cluster.
gpus: auto

# The most GPUs per node that `gpus: auto` asks a cluster for.
max_gpus: 4

# Slurm nodes per embed job.
nodes: 1

# Processes per node and embed job. `auto` is one per GPU or, with none, up to one per core.
ranks: auto

# Bases per chunk. Ranks share out chunks, and an interrupted job keeps its finished ones.
chunk_bases: 4000000

# Subsample each sample to this many reads. A pair counts once.
max_reads: null

# Seeds the subsampling, the read clusters and the tests.
seed: 0

# Cut sequencing adapters and poly-G tails from short FASTQ and BAM reads, and drop adapter dimers.
trim: true

# Cut every read to at most this many bases, so that runs of different read lengths can be compared.
crop: null

# The folder of a Kraken2 database. A read or pair that it classifies is dropped and counted.
host: null

# Shorter reads are dropped and counted.
min_length: 1

# Reads with a larger share of N are dropped and counted.
max_n_fraction: 1.0

# How many read clusters to learn. `auto` goes by the number of reads, up to 1,024.
clusters: auto

# The `centroids.parquet` of an earlier run, to use in place of learning clusters.
centroids: null

# The folder of a Kraken2 database, to name the clusters.
taxonomy: null

# The sheet's columns to test, such as `[group, age]`. `auto` is every one that can be tested.
compare: auto

# Columns whose effect is taken out before each test, such as `batch`.
adjust: null

# The column that says which samples come from one individual.
subject: null

# `false` deletes each per-read table once the sample-level results have been made from it.
keep_embeddings: true
