$schema: "https://json-schema.org/draft/2020-12/schema"
description: >-
  One row of the sample sheet: a lane of a sample. Other columns are metadata.
  Headers match in any letter case and with any punctuation; the first of a column's names that a sheet has is used.
type: object
required: [sample, fastq_1]
properties:
  sample:
    description: The sample's name, which becomes a file name. Rows that share it are its lanes, in order.
    type: string
    aliases: [sample_id, sample_name, name, id]
  fastq_1:
    description: A file of reads or of first mates, or a folder of unpaired read files.
    type: string
    aliases:
      [fq1, R1, read1, reads1, fastq_R1, short_reads_1, forward, forward_reads, forward_absolute_filepath,
       fastq, fq, reads, absolute_filepath, file, path]
    # Used in rows that leave the column empty, as nf-core's sheets do.
    fallbacks: [long_reads, fasta, bam]
  fastq_2:
    description: The file of second mates. Empty for single-end reads.
    type: string
    aliases: [fq2, R2, read2, reads2, fastq_R2, short_reads_2, reverse, reverse_reads, reverse_absolute_filepath]
  interleaved:
    description: "`yes` if fastq_1 holds both mates, one after the other."
    type: string
    aliases: []
# Metadata that describes a lane and not a sample, and so may differ between a sample's rows.
lane_columns: [lane, run, run_id, run_accession, unit, unit_name, flowcell, sra]
