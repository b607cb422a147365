import functools
import sys
import time
from operator import attrgetter

from snakemake.settings.types import DeploymentMethod

# A clone's own package comes before an installed one. A workflow loaded by URL has only the installed one.
sys.path.insert(0, PACKAGE_PARENT)

from readvec.common.errors import ReadvecError
from readvec.common.logs import failures_since
from readvec.common.paths import PACKAGE
from readvec.common.settings import as_typed
from readvec.inference.hardware import idle_gpus, visible_gpus
from readvec.planning.profile import profile_of
from readvec.planning.run import ANY_SAMPLE, Run
from readvec.planning.sizing import cohort_request, names_a_sample_rule
from readvec.planning.slurm import Site, granted_gpus, refuse_short_memory, show_hidden_partitions

STARTED = time.time()
ENVIRONMENT = "../../envs/readvec.yaml"
IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
STEP = ["python" if IN_CONDA else sys.executable, str(PACKAGE), "step"]


def typed_config():
    given = workflow.config_settings
    return as_typed(config, [*workflow.configfiles, *given.configfiles], given.config_args or [])


try:
    run = Run.submitting(typed_config(), HOME, IN_CONDA) if workflow.is_main_process else Run.inside_job()
    profile = profile_of(sys.argv, HOME) if workflow.is_main_process else {}
    site = Site.from_resources(workflow.resource_settings.default_resources, profile)
except (ReadvecError, OSError) as error:
    sys.exit(f"error: {error}")
settings, layout = run.settings, run.layout
FROZEN_RUN = str(layout.run_description)
for notice in run.notices:
    logger.warning(notice)

show_hidden_partitions()


envvars:
    run.variable,


wildcard_constraints:
    sample=ANY_SAMPLE,


def after_prepare(path_of):
    """Every job waits for `prepare`, and runs again after it only if its output is known to be stale."""

    def frozen_run(wildcards):
        return FROZEN_RUN if run.is_stale(path_of(*wildcards)) else ancient(FROZEN_RUN)

    return frozen_run


def each_sample(path_of, order=list):
    return lambda wildcards: [path_of(sample) for sample in order(run.samples)]


def merged(sample):
    return layout.receipt("merge", sample)


@functools.cache
def in_one_job(plan):
    """Not where an option such as --until needs the three rules, or an earlier run has got somewhere."""
    if names_a_sample_rule([*sys.argv[1:], profile]):
        return []
    fresh = (sample for sample in plan.to_embed if not layout.chunks(sample).exists())
    return [sample for sample in fresh if run.sizing(sample, "chunk_reads").is_one_job]


def in_three_jobs(plan):
    return list(set(plan.to_embed) - set(in_one_job(plan)))


@functools.cache
def on_cluster():
    """Known only once jobs are being planned. A workstation's GPUs then become a resource to share."""
    is_cluster = workflow.non_local_exec or workflow.remote_exec or (workflow.dryrun and site.is_described)
    if not is_cluster and visible_gpus() and "gpu" not in workflow.global_resources:
        workflow.register_resource("gpu", len(visible_gpus()))
    return is_cluster


def request(job, wildcards, attempt):
    if job in ("cohort", "all samples"):
        database = settings.taxonomy if job == "cohort" else None
        return cohort_request(run.model, len(run.samples), attempt, database)
    return sample_request(job, wildcards.sample, attempt, run.counted_at(wildcards.sample, job))


@functools.cache
def sample_request(job, sample, attempt, counted_at):
    """Snakemake asks for each resource in turn, and again once a job's inputs exist."""
    sizing = run.sizing(sample, job)
    if job == "embed":
        samples = len(run.plan.to_embed) if run.plan else 1
        return sizing.embed(attempt, on_cluster(), workflow.resource_settings.cores or 1, samples or 1)
    return getattr(sizing, job)(attempt)


def resources_of(job):
    # The site's GPU lines mean nothing to a job, and Snakemake would evaluate them for each.
    unset = dict.fromkeys(["gpu_request", "gpu_type", "gpu_partition"])
    sized = {name: resource(job, attrgetter(name)) for name in ("mem_mb", "runtime")}
    if site.mem_mb_per_cpu:
        sized["mem_mb_per_cpu"] = lambda wildcards, attempt, threads: site.memory_per_cpu(
            request(job, wildcards, attempt).mem_mb, threads
        )
    return unset | sized | {"disk_mb": 0}  # no job needs a node's own disk


def threads_of(job):
    return resource(job, attrgetter("threads"))


def resource(job, pick):
    return lambda wildcards, attempt: pick(request(job, wildcards, attempt))


def placement():
    """The embed job's GPUs, nodes and partition, in the form that the site wants."""

    def varying(name):
        return resource("embed", lambda request: site.placement(request.gpus, settings.nodes)[name])

    # Functions only for what depends on the sample: each one slows a dry run.
    none, some = (site.placement(gpus, settings.nodes) for gpus in (0, 1))
    return {name: none[name] if none[name] == some[name] else varying(name) for name in none}


def check_machines():
    if on_cluster():
        try:
            refuse_short_memory(profile)
        except ReadvecError as error:
            sys.exit(f"error: {error}")
    elif settings.nodes > 1:
        sys.exit(f"error: setting 'nodes' is {settings.nodes}, which needs --profile slurm")
    elif run.model.is_network and settings.gpus == "auto" and not visible_gpus():
        if reason := idle_gpus(settings):
            logger.warning(f"{reason} Embedding will run on the CPU.")


def receipt_of_named_file(wildcards):
    """A file that is in place already is not touched."""
    if wildcards.sample not in run.samples:
        sys.exit(f"error: there is no sample '{wildcards.sample}' in {settings.samples}")
    receipt = merged(wildcards.sample)
    return [ancient(FROZEN_RUN), ancient(receipt) if run.is_in_place(wildcards.sample) else receipt]


def receipt_of_named_table(wildcards):
    if run.plan and wildcards.sample in run.plan.without_table:
        sys.exit(f"error: the table of '{wildcards.sample}' is gone, since keep_embeddings is false")
    return receipt_of_named_file(wildcards)
