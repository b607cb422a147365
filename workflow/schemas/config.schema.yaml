$schema: "https://json-schema.org/draft/2020-12/schema"
description: The settings of a readvec run.
type: object
additionalProperties: false
properties:
  samples:
    description: The sample sheet. Paths in it are relative to the sheet.
    type: string
    default: config/samples.tsv
  outdir:
    description: The folder for everything that a run writes.
    type: string
    default: results
  model:
    description: A Hugging Face hub id, a local folder, or `kmer`.
    type: string
    default: InstaDeepAI/nucleotide-transformer-v2-50m-multi-species
  revision:
    description: A branch, tag or commit on the hub. The commit that it resolves to is kept for the run.
    type: [string, "null"]
    default: null
  base_model:
    description: The model that an adapter goes on, as a hub id or a folder, where the adapter's own record of it is wrong.
    type: [string, "null"]
    default: null
  unit:
    description: >-
      What a row is. `read`: a read, pooled over windows if it is longer than the context.
      `window`: one window of a read. `joined`: one window of the sample's reads, concatenated.
    enum: [read, window, joined]
    default: read
  layer:
    description: Index into the hidden states, as in transformers. 0 is the embedding layer.
    type: integer
    default: -1
  pooling:
    description: >-
      `mean` or `max` over all tokens, special ones included; `cls`, the first token (encoders);
      `last`, the last token (decoders).
    enum: [mean, cls, max, last]
    default: mean
  strand:
    description: "`forward`, or `both` to average a read with its reverse complement."
    enum: [forward, both]
    default: forward
  max_tokens:
    description: The model's context, special tokens included, where its config misstates it.
    type: [integer, "null"]
    minimum: 8
    default: null
  precision:
    description: >-
      The arithmetic: `fp32`, `bf16`, `fp16`, `int8`, or `auto` for the fastest that passes the job's own check.
    enum: [auto, fp32, bf16, fp16, int8]
    default: auto
  kernels:
    description: >-
      The kernels: `auto` for the fastest that pass the job's own check, or one kind that docs/performance.md
      lists.
    enum: [auto, triton-cudnn, cudnn, triton, compiled, fused, plain]
    default: auto
  output_dtype:
    description: What the vectors are rounded to, `float16` or `float32`. The first halves a table's size.
    enum: [float16, float32]
    default: float16
  device:
    description: >-
      `auto`, `cuda` or `cpu`. A job that was granted GPUs and cannot use them fails, unless this is `cpu`.
    enum: [auto, cuda, cpu]
    default: auto
  gpus:
    description: >-
      GPUs per node and embed job. `auto` takes all that are visible on a workstation,
      and goes by the sample's size on a cluster.
    anyOf: [{ const: auto }, { type: integer, minimum: 0 }]
    default: auto
  max_gpus:
    description: "The most GPUs per node that `gpus: auto` asks a cluster for."
    type: integer
    minimum: 1
    default: 4
  nodes:
    description: Slurm nodes per embed job.
    type: integer
    minimum: 1
    default: 1
  ranks:
    description: Processes per node and embed job. `auto` is one per GPU or, with none, up to one per core.
    anyOf: [{ const: auto }, { type: integer, minimum: 1 }]
    default: auto
  chunk_bases:
    description: Bases per chunk. Ranks share out chunks, and an interrupted job keeps its finished ones.
    type: integer
    minimum: 1
    maximum: 200000000
    default: 4000000
  max_reads:
    description: Subsample each sample to this many reads. A pair counts once.
    type: [integer, "null"]
    minimum: 1
    default: null
  seed:
    description: Seeds the subsampling, the read clusters and the tests.
    type: integer
    minimum: 0
    maximum: 4294967295
    default: 0
  trim:
    description: >-
      Cut sequencing adapters and poly-G tails from short FASTQ and BAM reads, and drop adapter dimers.
    type: boolean
    default: true
  crop:
    description: >-
      Cut every read to at most this many bases, so that runs of different read lengths can be compared.
    type: [integer, "null"]
    minimum: 1
    default: null
  host:
    description: The folder of a Kraken2 database. A read or pair that it classifies is dropped and counted.
    type: [string, "null"]
    default: null
  min_length:
    description: Shorter reads are dropped and counted.
    type: integer
    minimum: 0
    default: 1
  max_n_fraction:
    description: Reads with a larger share of N are dropped and counted.
    type: number
    minimum: 0
    maximum: 1
    default: 1.0
  clusters:
    description: How many read clusters to learn. `auto` goes by the number of reads, up to 1,024.
    anyOf: [{const: auto}, {type: integer, minimum: 1, maximum: 4096}]
    default: auto
  centroids:
    description: The `centroids.parquet` of an earlier run, to use in place of learning clusters.
    type: [string, "null"]
    default: null
  taxonomy:
    description: The folder of a Kraken2 database, to name the clusters.
    type: [string, "null"]
    default: null
  compare:
    description: The sheet's columns to test, such as `[group, age]`. `auto` is every one that can be tested.
    type: [string, array]
    items: {type: string}
    default: auto
  adjust:
    description: Columns whose effect is taken out before each test, such as `batch`.
    type: [string, array, "null"]
    items: {type: string}
    default: null
  subject:
    description: The column that says which samples come from one individual.
    type: [string, "null"]
    default: null
  keep_embeddings:
    description: "`false` deletes each per-read table once the sample-level results have been made from it."
    type: boolean
    default: true
