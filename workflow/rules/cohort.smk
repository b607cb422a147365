if run.remakes_centroids and settings.centroids:

    rule copy_centroids:
        input:
            run=after_prepare(lambda: layout.receipt("centroids")),
            description=layout.clusters_description,
        output:
            centroids=layout.centroids,
            receipt=layout.receipt("centroids"),
        log:
            layout.log("copy_centroids"),
        retries: 0
        localrule: True
        conda:
            ENVIRONMENT
        params:
            step=STEP,
        shell:
            "{params.step:q} copy_centroids --log {log:q} --run {input.run:q}"
            " --description {input.description:q} --centroids {output.centroids:q} --receipt {output.receipt:q}"

elif run.remakes_centroids:

    rule centroids:
        input:
            run=after_prepare(lambda: layout.receipt("centroids")),
            description=layout.clusters_description,
            receipts=each_sample(merged, sorted),
        output:
            centroids=layout.centroids,
            receipt=layout.receipt("centroids"),
        log:
            layout.log("centroids"),
        conda:
            ENVIRONMENT
        threads: 2
        resources:
            **resources_of("all samples"),
        params:
            step=STEP,
            stats=each_sample(layout.stats, sorted),
            draws=each_sample(layout.draw, sorted),
            tables=each_sample(layout.table, sorted),
        shell:
            "{params.step:q} centroids --log {log:q} --description {input.description:q}"
            " --receipts {input.receipts:q} --stats {params.stats:q} --draws {params.draws:q}"
            " --tables {params.tables:q} --centroids {output.centroids:q} --receipt {output.receipt:q}"


rule summarise:
    input:
        run=after_prepare(layout.summary),
        receipt=merged("{sample}"),
        centroids=layout.centroids,
    output:
        assignments=layout.assignments("{sample}"),
        summary=layout.summary("{sample}"),
    log:
        layout.log("summarise", "{sample}"),
    # Where the table has been deleted, these two are all that is left of the vectors.
    wildcard_constraints:
        sample=run.pattern(attrgetter("with_table")),
    priority: 3
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **resources_of("summarise"),
    params:
        step=STEP,
        table=str(layout.table("{sample}")),
    shell:
        "{params.step:q} summarise --log {log:q} --table {params.table:q} --receipt {input.receipt:q}"
        " --centroids {input.centroids:q} --assignments {output.assignments:q} --summary {output.summary:q}"


# For keep_embeddings: false. It is a job of its own, so that it starts only once the summary is safe.
rule discard:
    input:
        summary=layout.summary("{sample}"),
    output:
        temp(touch(layout.receipt("discard", "{sample}"))),
    log:
        layout.log("discard", "{sample}"),
    priority: 4
    localrule: True
    conda:
        ENVIRONMENT
    params:
        table=str(layout.table("{sample}")),
    shell:
        "rm -f -- {params.table:q} 2> {log:q}"


# What the next three jobs load alike: the cohort and, for the last two, the study on top of it.
COHORT_INPUT = {
    "description": layout.cohort_description,
    "centroids": layout.centroids,
    "summaries": lambda wildcards: run.summaries_to_await(),
}
STUDY_INPUT = COHORT_INPUT | {
    "study": layout.study_description,
    "rarefied": layout.rarefied_distances,
    "ordination": layout.ordination,
    "axes": layout.ordination_axes,
}
# Whether the model gives labels is known only once it has been fetched, so their files cannot be outputs.
COHORT_PARAMS = {
    "step": STEP,
    "summaries": each_sample(layout.summary),
    "stats": each_sample(layout.stats),
    "draws": each_sample(layout.draw),
    "label_counts": str(layout.label_counts),
    "label_differential": str(layout.label_differential),
}
COHORT_OPTIONS = (
    " --log {log:q} --description {input.description:q} --centroids {input.centroids:q}"
    " --summaries {params.summaries:q} --stats {params.stats:q} --draws {params.draws:q}"
)
STUDY_OPTIONS = (
    f"{COHORT_OPTIONS}"
    " --study {input.study:q} --rarefied {input.rarefied:q} --ordination {input.ordination:q}"
    " --axes {input.axes:q}"
)


# All that does not depend on the metadata.
rule cohort:
    input:
        **COHORT_INPUT,
        run=after_prepare(lambda: layout.receipt("cohort")),
        tables=each_sample(merged),
    output:
        counts=report(layout.cluster_counts, caption="../report/cluster_counts.rst", category="Samples"),
        distances=report(layout.distances, caption="../report/distances.rst", category="Samples"),
        rarefied=report(
            layout.rarefied_distances, caption="../report/rarefied_distances.rst", category="Samples"
        ),
        ordination=layout.ordination,
        axes=layout.ordination_axes,
        clusters=report(layout.clusters, caption="../report/clusters.rst", category="Findings"),
        examples=layout.cluster_examples,
        receipt=layout.receipt("cohort"),
    log:
        layout.log("cohort"),
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **resources_of("cohort"),
    params:
        **COHORT_PARAMS,
    shell:
        "{params.step:q} cohort"
        f"{COHORT_OPTIONS}"
        " --threads {threads} --counts {output.counts:q}"
        " --distances {output.distances:q} --rarefied {output.rarefied:q} --ordination {output.ordination:q}"
        " --axes {output.axes:q} --clusters {output.clusters:q} --examples {output.examples:q}"
        " --label-counts {params.label_counts:q} --receipt {output.receipt:q}"


rule compare:
    input:
        **STUDY_INPUT,
        run=after_prepare(lambda: layout.receipt("compare")),
        clusters=layout.clusters,
        cohort=layout.receipt("cohort"),
    output:
        quality=report(layout.quality, caption="../report/quality.rst", category="Samples"),
        permanova=report(layout.permanova, caption="../report/permanova.rst", category="Findings"),
        differential=report(layout.differential, caption="../report/differential.rst", category="Findings"),
        embeddings=report(
            layout.sample_embeddings, caption="../report/sample_embeddings.rst", category="Samples"
        ),
        metadata=layout.metadata,
        biom=layout.biom,
        h5ad=layout.h5ad,
        receipt=layout.receipt("compare"),
    log:
        layout.log("compare"),
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **resources_of("all samples"),
    params:
        **COHORT_PARAMS,
    shell:
        "{params.step:q} compare"
        f"{STUDY_OPTIONS}"
        " --clusters {input.clusters:q}"
        " --cohort-receipt {input.cohort:q} --quality {output.quality:q} --permanova {output.permanova:q}"
        " --differential {output.differential:q} --label-differential {params.label_differential:q}"
        " --embeddings {output.embeddings:q} --metadata {output.metadata:q} --biom {output.biom:q}"
        " --h5ad {output.h5ad:q} --receipt {output.receipt:q}"


rule report:
    input:
        **STUDY_INPUT,
        run=after_prepare(lambda: layout.receipt("report")),
        quality=layout.quality,
        permanova=layout.permanova,
        differential=layout.differential,
        clusters=layout.clusters,
        compare=layout.receipt("compare"),
    output:
        page=report(layout.report, caption="../report/page.rst", category="Overview"),
        multiqc=layout.multiqc,
        receipt=layout.receipt("report"),
    log:
        layout.log("report"),
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **resources_of("all samples"),
    params:
        **COHORT_PARAMS,
        run=FROZEN_RUN,
    shell:
        "{params.step:q} report"
        f"{STUDY_OPTIONS}"
        " --quality {input.quality:q}"
        " --permanova {input.permanova:q} --differential {input.differential:q} --clusters {input.clusters:q}"
        " --label-counts {params.label_counts:q} --label-differential {params.label_differential:q}"
        " --run {params.run:q} --compare-receipt {input.compare:q}"
        " --page {output.page:q} --multiqc {output.multiqc:q} --receipt {output.receipt:q}"


# These two let a user, or another workflow, ask for a classifier's files by name.
rule label_counts:
    input:
        layout.receipt("cohort") if run.has_changes else ancient(layout.receipt("cohort")),
    output:
        layout.label_counts,


rule label_differential:
    input:
        layout.receipt("compare") if run.has_changes else ancient(layout.receipt("compare")),
    output:
        layout.label_differential,
