# Snakemake deletes a job's declared outputs before the job starts, and again if it fails. So no job declares
# finished vectors. Their paths are `params`, and merge's receipt stands for them in the graph of jobs.

if run.has_changes:

    rule prepare:
        input:
            changes=run.draft_of_changes(),
        output:
            layout.run_description,
        log:
            layout.log("prepare"),
        retries: 0
        localrule: True
        conda:
            ENVIRONMENT
        params:
            step=STEP,
        shell:
            "{params.step:q} prepare --log {log:q} --changes {input.changes:q}"

    # Files that `prepare` writes too. Among its own outputs, they would slow the planning of every job.
    if run.plan.changes.frozen:

        rule freeze:
            input:
                layout.run_description,
            output:
                run.plan.changes.frozen,


rule fetch_model:
    input:
        run=after_prepare(lambda: layout.model),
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
        step=STEP,
        pins=layout.pinned_revisions,
    shell:
        "{params.step:q} fetch_model --log {log:q} --run {input.run:q} --pins {params.pins:q}"
        " --model {output.model:q}"


# The description names the read files, whose paths Snakemake would pass through a cluster's shell.
rule chunk_reads:
    input:
        run=after_prepare(layout.chunks),
        description=layout.description("{sample}"),
        model=ancient(layout.model),
    output:
        chunks=directory(layout.chunks("{sample}")),
    log:
        layout.log("chunk_reads", "{sample}"),
    conda:
        ENVIRONMENT
    threads: threads_of("chunk_reads")
    resources:
        **resources_of("chunk_reads"),
    params:
        step=STEP,
    shell:
        "{params.step:q} chunk_reads --log {log:q} --run {input.run:q} --description {input.description:q}"
        " --model {input.model:q} --threads {threads} --chunks {output.chunks:q}"


rule embed:
    input:
        run=after_prepare(layout.job),
        model=ancient(layout.model),
        chunks=layout.chunks("{sample}"),
    output:
        job=layout.job("{sample}"),
    log:
        layout.log("embed", "{sample}"),
    priority: 1
    conda:
        ENVIRONMENT
    threads: threads_of("embed")
    resources:
        **resources_of("embed"),
        **placement(),
    params:
        step=STEP,
        work=subpath(output.job, parent=True),
        gpus=lambda wildcards, resources: granted_gpus(resources),
    shell:
        "{params.step:q} embed --log {log:q} --run {input.run:q} --model {input.model:q}"
        " --chunks {input.chunks:q} --work {params.work:q}"
        " --gpus {params.gpus} --threads {threads} --mem-mb {resources.mem_mb} --job {output.job:q}"


# It replaces an outdated table in one move, and only then deletes the parts and the chunks.
rule merge:
    input:
        run=after_prepare(merged),
        chunks=layout.chunks("{sample}"),
        job=layout.job("{sample}"),
    output:
        receipt=merged("{sample}"),
    log:
        layout.log("merge", "{sample}"),
    # No job leads to a finished sample, so no time, option or lost metadata can make Snakemake redo it.
    wildcard_constraints:
        sample=run.pattern(in_three_jobs),
    # Later steps go first, since each frees disk.
    priority: 2
    conda:
        ENVIRONMENT
    threads: threads_of("merge")
    resources:
        **resources_of("merge"),
    params:
        step=STEP,
        table=str(layout.table("{sample}")),
        stats=str(layout.stats("{sample}")),
        draw=str(layout.draw("{sample}")),
    shell:
        "{params.step:q} merge --log {log:q} --job {input.job:q} --chunks {input.chunks:q} --threads {threads}"
        " --table {params.table:q} --stats {params.stats:q} --draw {params.draw:q} --receipt {output.receipt:q}"


# The three rules above in one job, for a sample that takes less time than starting them would.
rule small_sample:
    input:
        run=after_prepare(merged),
        description=layout.description("{sample}"),
        model=ancient(layout.model),
    output:
        receipt=merged("{sample}"),
    log:
        layout.log("embed", "{sample}"),
    wildcard_constraints:
        sample=run.pattern(in_one_job),
    conda:
        ENVIRONMENT
    resources:
        **resources_of("chunk_reads"),
    params:
        step=STEP,
        chunks=str(layout.chunks("{sample}")),
        job=str(layout.job("{sample}")),
        table=str(layout.table("{sample}")),
        stats=str(layout.stats("{sample}")),
        draw=str(layout.draw("{sample}")),
    shell:
        "{params.step:q} small_sample --log {log:q} --run {input.run:q} --description {input.description:q}"
        " --model {input.model:q} --chunks {params.chunks:q} --job {params.job:q} --table {params.table:q}"
        " --stats {params.stats:q} --draw {params.draw:q} --receipt {output.receipt:q}"


# For finished samples whose draw went with the folder sequences/.
rule draw_again:
    input:
        run=after_prepare(merged),
    output:
        receipt=merged("{sample}"),
    log:
        layout.log("draw_again", "{sample}"),
    wildcard_constraints:
        sample=run.pattern(attrgetter("to_draw")),
    conda:
        ENVIRONMENT
    resources:
        **resources_of("summarise"),
    params:
        step=STEP,
        table=str(layout.table("{sample}")),
        stats=str(layout.stats("{sample}")),
        draw=str(layout.draw("{sample}")),
    shell:
        "{params.step:q} draw_again --log {log:q} --table {params.table:q} --stats {params.stats:q}"
        " --draw {params.draw:q} --receipt {output.receipt:q}"


# These two let a user, or another workflow, ask for the files by name. A rule without a command deletes nothing.
rule table:
    input:
        receipt_of_named_table,
    output:
        layout.table("{sample}"),


rule stats:
    input:
        receipt_of_named_file,
    output:
        layout.stats("{sample}"),
