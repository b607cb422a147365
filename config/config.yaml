# This file lists every setting at its default. Any of them can also be given as --config key=value.

# This is the sample sheet. Paths in it are relative to the sheet.
samples: config/samples.tsv

# A run writes everything into this folder.
outdir: results

# Name a model on the Hugging Face hub, a folder that holds one, or `kmer`.
# The Nucleotide Transformer weights are for non-commercial use only (CC BY-NC-SA 4.0).
# docs/models.md lists others, such as zhihan1996/DNABERT-2-117M (Apache-2.0).
model: InstaDeepAI/nucleotide-transformer-v2-50m-multi-species

# Name a branch, tag or commit of the model on the hub. The study then stays at that commit.
revision: null

# Name the model that an adapter was trained on, if the adapter's own record of it is wrong.
base_model: null

# With `read`, each read gets one vector. With `window`, a read that is too long for the model gets one for
# each piece. With `joined`, all reads are joined end to end before they are cut into such pieces.
unit: read

# The vectors come from this layer of the model. 0 is its input, and -1 is its last layer.
layer: -1

# A read's vector is the `mean` or the `max` of its tokens' vectors, or that of its first token (`cls`) or its
# `last`.
pooling: mean

# `forward` embeds a read as it is, and `both` averages that with its reverse complement.
strand: forward

# Give the most tokens that the model takes at once, special ones included, if its config misstates that.
max_tokens: null

# The model computes in `fp32`, `bf16`, `fp16` or `int8`. `auto` takes the fastest that passes a check of
# accuracy.
precision: auto

# Kernels are the routines that do the arithmetic, and docs/performance.md lists them. `auto` takes the
# fastest that pass the check.
kernels: auto

# The vectors are rounded to `float16` or `float32`. The first halves a table's size.
output_dtype: float16

# Choose `auto`, `cuda` or `cpu`. Unless it is `cpu`, a job fails if it cannot use its GPUs.
device: auto

# Each sample gets this many GPUs on each node. `auto` takes all of a workstation's, and goes by the sample's
# size on Slurm.
gpus: auto

# `gpus: auto` asks Slurm for at most this many GPUs on each node.
max_gpus: 4

# Each sample is embedded on this many Slurm nodes.
nodes: 1

# This many processes embed a sample on each node. `auto` starts one for each GPU or, without GPUs, up to one
# for each core.
ranks: auto

# A sample is embedded in chunks of this many bases. An interrupted job keeps its finished chunks.
chunk_bases: 4000000

# Each sample is subsampled to this many reads. A pair counts once.
max_reads: null

# This seeds the subsampling, the clusters and the tests.
seed: 0

# If this is true, adapters and poly-G tails are cut from short FASTQ and BAM reads.
trim: true

# Every read is cut to at most this many bases, so that different read lengths can be compared.
crop: null

# Name the folder of a Kraken2 database of the host. Every read or pair that it classifies is dropped.
host: null

# Reads with fewer bases than this are dropped.
min_length: 1

# Reads with a larger share of N than this are dropped.
max_n_fraction: 1.0

# The reads are sorted into this many clusters. `auto` goes by the number of reads, up to 1,024.
clusters: auto

# Name the `centroids.parquet` of an earlier run to reuse its clusters.
centroids: null

# Name the folder of a Kraken2 database to give each cluster a taxon.
taxonomy: null

# These columns of the sheet are tested, such as `[group, age]`. `auto` tests all that can be.
compare: auto

# The effect of these columns, such as `batch`, is taken out before each test.
adjust: null

# Name the column that says which individual gave each sample. One such as `patient` is found by itself.
subject: null

# If this is false, each table of vectors is deleted once its reads have been assigned to clusters.
keep_embeddings: true
