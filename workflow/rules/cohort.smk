DRAWS = [layout.draw(sample) for sample in run.samples]
SUMMARIES = [layout.summary(sample) for sample in run.samples]

# A run that reuses its own centroids must not make them again.
if not run.reuses_own_centroids:

    rule centroids:
        input:
            model=fetched_model,
            draws=[] if settings.centroids else DRAWS,
        output:
            centroids=layout.centroids,
        log:
            layout.log("centroids"),
        localrule: bool(settings.centroids)
        conda:
            ENVIRONMENT
        threads: 2
        resources:
            **resources_of("cohort"),
        params:
            step=step,
            rerun_on=run.given_centroids or [settings.clusters, settings.seed],
        shell:
            "{params.step:q} centroids 2> {log:q}"


rule summarise:
    input:
        table=layout.table("{sample}"),
        centroids=centroids_for,
    output:
        summary=layout.summary("{sample}"),
    log:
        layout.log("summarise", "{sample}"),
    priority: 3
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **resources_of("summarise"),
    params:
        step=step,
    shell:
        "{params.step:q} summarise {wildcards.sample:q} 2> {log:q}"


rule cohort:
    input:
        centroids=layout.centroids,
        summaries=SUMMARIES,
        draws=DRAWS,
    output:
        embeddings=report(
            layout.sample_embeddings, caption="../report/sample_embeddings.rst", category="Samples"
        ),
        counts=report(layout.cluster_counts, caption="../report/cluster_counts.rst", category="Samples"),
        distances=report(layout.distances, caption="../report/distances.rst", category="Samples"),
        examples=report(layout.cluster_examples, caption="../report/cluster_examples.rst", category="Reads"),
    log:
        layout.log("cohort"),
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **resources_of("cohort"),
    params:
        step=step,
        rerun_on=run.sheet_digest,
    shell:
        "{params.step:q} cohort 2> {log:q}"


rule report:
    input:
        model=fetched_model,
        counts=layout.cluster_counts,
        stats=[layout.stats(sample) for sample in run.samples],
    output:
        page=report(layout.report, caption="../report/page.rst", category="Overview"),
        multiqc=layout.multiqc,
    log:
        layout.log("report"),
    conda:
        ENVIRONMENT
    threads: 2
    resources:
        **resources_of("cohort"),
    params:
        step=step,
    shell:
        "{params.step:q} report 2> {log:q}"
