rule fetch_model:
    output:
        model=layout.model,
    log:
        layout.log("fetch_model"),
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=4000,
        runtime=60,
    params:
        step=step,
    shell:
        "{params.step:q} fetch_model 2> {log:q}"


# The read files are not declared: Snakemake would pass their paths through a cluster's shell, and redo
# a sample whose files had only moved. `Run.stale_outputs` notices when they change.
rule chunk_reads:
    input:
        model=fetched_model,
    output:
        # The ranks write in here too, so their work outlives a failed embed job and goes after merge.
        chunks=temp(directory(layout.chunks("{sample}"))),
    log:
        layout.log("chunk_reads", "{sample}"),
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **resources_of("chunk_reads"),
    params:
        step=step,
    shell:
        "{params.step:q} chunk_reads {wildcards.sample:q} 2> {log:q}"


rule embed:
    input:
        model=fetched_model,
        chunks=layout.chunks("{sample}"),
    output:
        job=temp(layout.embedded("{sample}")),
    log:
        layout.log("embed", "{sample}"),
    priority: 1
    conda:
        ENVIRONMENT
    threads: resource("embed", attrgetter("threads"))
    resources:
        **resources_of("embed"),
        **placement(),
    params:
        step=step,
        gpus=lambda wildcards, resources: granted_gpus(resources),
    shell:
        "{params.step:q} embed {wildcards.sample:q} {params.gpus} {threads} 2> {log:q}"


rule merge:
    input:
        chunks=layout.chunks("{sample}"),
        job=layout.embedded("{sample}"),
    output:
        table=layout.table("{sample}") if settings.keep_embeddings else temp(layout.table("{sample}")),
        stats=layout.stats("{sample}"),
        draw=layout.draw("{sample}"),
    log:
        layout.log("merge", "{sample}"),
    # Later steps go first, since each frees disk.
    priority: 2
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **resources_of("merge"),
    params:
        step=step,
    shell:
        "{params.step:q} merge {wildcards.sample:q} 2> {log:q}"
