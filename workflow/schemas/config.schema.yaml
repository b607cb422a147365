$schema: "https://json-schema.org/draft/2020-12/schema"
description: The settings of a readvec run.
type: object
additionalProperties: false
properties:
  samples:
    description: This is the sample sheet. Paths in it are relative to the sheet.
    type: string
    default: config/samples.tsv
  outdir:
    description: A run writes everything into this folder.
    type: string
    default: results
  model:
    description: Name a model on the Hugging Face hub, a folder that holds one, or `kmer`.
    type: string
    default: InstaDeepAI/nucleotide-transformer-v2-50m-multi-species
  revision:
    description: Name a branch, tag or commit of the model on the hub. The study then stays at that commit.
    type: [string, "null"]
    default: null
  base_model:
    description: Name the model that an adapter was trained on, if the adapter's own record of it is wrong.
    type: [string, "null"]
    default: null
  unit:
    description: >-
      With `read`, each read gets one vector. With `window`, a read that is too long for the model gets one
      for each piece. With `joined`, all reads are joined end to end before they are cut into such pieces.
    enum: [read, window, joined]
    default: read
  layer:
    description: The vectors come from this layer of the model. 0 is its input, and -1 is its last layer.
    type: integer
    default: -1
  pooling:
    description: >-
      A read's vector is the `mean` or the `max` of its tokens' vectors, or that of its first token (`cls`) or
      its `last`.
    enum: [mean, cls, max, last]
    default: mean
  strand:
    description: >-
      `forward` embeds a read as it is, and `both` averages that with its reverse complement.
    enum: [forward, both]
    default: forward
  max_tokens:
    description: >-
      Give the most tokens that the model takes at once, special ones included, if its config misstates that.
    type: [integer, "null"]
    minimum: 8
    default: null
  precision:
    description: >-
      The model computes in `fp32`, `bf16`, `fp16` or `int8`. `auto` takes the fastest that passes a check of
      accuracy.
    enum: [auto, fp32, bf16, fp16, int8]
    default: auto
  kernels:
    description: >-
      Kernels are the routines that do the arithmetic, and docs/performance.md lists them. `auto` takes the
      fastest that pass the check.
    enum: [auto, triton-cudnn, cudnn, triton, compiled, fused, plain]
    default: auto
  output_dtype:
    description: The vectors are rounded to `float16` or `float32`. The first halves a table's size.
    enum: [float16, float32]
    default: float16
  device:
    description: Choose `auto`, `cuda` or `cpu`. Unless it is `cpu`, a job fails if it cannot use its GPUs.
    enum: [auto, cuda, cpu]
    default: auto
  gpus:
    description: >-
      Each sample gets this many GPUs on each node. `auto` takes all of a workstation's, and goes by the
      sample's size on Slurm.
    anyOf: [{ const: auto }, { type: integer, minimum: 0 }]
    default: auto
  max_gpus:
    description: >-
      `gpus: auto` asks Slurm for at most this many GPUs on each node.
    type: integer
    minimum: 1
    default: 4
  nodes:
    description: Each sample is embedded on this many Slurm nodes.
    type: integer
    minimum: 1
    default: 1
  ranks:
    description: >-
      This many processes embed a sample on each node. `auto` starts one for each GPU or, without GPUs, up to
      one for each core.
    anyOf: [{ const: auto }, { type: integer, minimum: 1 }]
    default: auto
  chunk_bases:
    description: >-
      A sample is embedded in chunks of this many bases. An interrupted job keeps its finished chunks.
    type: integer
    minimum: 1
    maximum: 200000000
    default: 4000000
  max_reads:
    description: Each sample is subsampled to this many reads. A pair counts once.
    type: [integer, "null"]
    minimum: 1
    default: null
  seed:
    description: This seeds the subsampling, the clusters and the tests.
    type: integer
    minimum: 0
    maximum: 4294967295
    default: 0
  trim:
    description: If this is true, adapters and poly-G tails are cut from short FASTQ and BAM reads.
    type: boolean
    default: true
  crop:
    description: Every read is cut to at most this many bases, so that different read lengths can be compared.
    type: [integer, "null"]
    minimum: 1
    default: null
  host:
    description: >-
      Name the folder of a Kraken2 database of the host. Every read or pair that it classifies is dropped.
    type: [string, "null"]
    default: null
  min_length:
    description: Reads with fewer bases than this are dropped.
    type: integer
    minimum: 0
    default: 1
  max_n_fraction:
    description: Reads with a larger share of N than this are dropped.
    type: number
    minimum: 0
    maximum: 1
    default: 1.0
  clusters:
    description: >-
      The reads are sorted into this many clusters. `auto` goes by the number of reads, up to 1,024.
    anyOf: [{const: auto}, {type: integer, minimum: 1, maximum: 4096}]
    default: auto
  centroids:
    description: Name the `centroids.parquet` of an earlier run to reuse its clusters.
    type: [string, "null"]
    default: null
  taxonomy:
    description: Name the folder of a Kraken2 database to give each cluster a taxon.
    type: [string, "null"]
    default: null
  compare:
    description: These columns of the sheet are tested, such as `[group, age]`. `auto` tests all that can be.
    type: [string, array]
    items: {type: string}
    default: auto
  adjust:
    description: The effect of these columns, such as `batch`, is taken out before each test.
    type: [string, array, "null"]
    items: {type: string}
    default: null
  subject:
    description: Name the column that says which individual gave each sample. One such as `patient` is found by itself.
    type: [string, "null"]
    default: null
  keep_embeddings:
    description: >-
      If this is false, each table of vectors is deleted once its reads have been assigned to clusters.
    type: boolean
    default: true
