import functools
import gc
import inspect
import json
import sys
import time
from dataclasses import asdict
from operator import attrgetter

from snakemake.settings.types import DeploymentMethod

# A clone's own package comes before an installed one. A workflow loaded by URL has only the installed one.
sys.path.insert(0, PACKAGE_PARENT)

from readvec.common.paths import PACKAGE
from readvec.jobs.gpus import visible_gpus
from readvec.common.errors import ReadvecError
from readvec.common.logs import failures_since
from readvec.planning.run import Run
from readvec.planning.sizing import cohort_request
from readvec.planning.slurm import Site, granted_gpus

# With many samples, Snakemake would spend seconds collecting garbage.
gc.set_threshold(100_000)

STARTED = time.time()
ENVIRONMENT = "../../envs/readvec.yaml"

try:
    run = Run.from_config(config, HOME, check=workflow.is_main_process)
    site = Site.from_resources(workflow.resource_settings.default_resources)
except ReadvecError as error:
    sys.exit(f"error: {error}")
settings, layout = run.settings, run.layout
SETTINGS_JSON = json.dumps(asdict(settings))


wildcard_constraints:
    sample="[^/]+",


def step(wildcards, threads):
    """The start of every command. Snakemake reruns nothing for a parameter that takes `threads`."""
    in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
    python = "python" if in_conda else sys.executable
    return [python, str(PACKAGE), "step", "--settings", SETTINGS_JSON]


@functools.cache
def prepare_run():
    """Once, while the jobs are being planned: the executor is known then, and no job has been judged."""
    if not workflow.is_main_process:
        return
    workflow.dag.forcefiles.update(map(str, run.stale_outputs()))
    if not on_cluster() and visible_gpus() and "gpu" not in workflow.global_resources:
        workflow.register_resource("gpu", len(visible_gpus()))


def fetched_model(wildcards):
    """Every job descends from this input."""
    if "sample" in wildcards.keys() and wildcards.sample not in run.samples:
        sys.exit(f"error: there is no sample '{wildcards.sample}' in {settings.samples}")
    prepare_run()
    return ancient(layout.model)


def centroids_for(wildcards):
    """Given centroids count by their content, so that a fresh copy of them costs nothing."""
    return ancient(layout.centroids) if run.has_given_centroids(wildcards.sample) else layout.centroids


def on_cluster():
    return workflow.non_local_exec or workflow.remote_exec or (workflow.dryrun and site.is_described)


def request(job, wildcards, attempt):
    if job == "cohort":
        return cohort_request(run.model, len(run.samples), attempt)
    return sample_request(job, wildcards.sample, attempt, run.is_chunked(wildcards.sample))


@functools.cache
def sample_request(job, sample, attempt, is_chunked):
    """Snakemake asks for each resource in turn, and again once a job's inputs exist."""
    if job == "embed":
        return run.sizing(sample).embed(attempt, on_cluster(), workflow.resource_settings.cores or 1)
    return getattr(run.sizing(sample), job)(attempt)


def resources_of(job):
    # The site's GPU lines mean nothing to a job, and Snakemake would evaluate them for each.
    unset = dict.fromkeys(["gpu_request", "gpu_type", "gpu_partition"])
    return unset | {name: resource(job, attrgetter(name)) for name in ("mem_mb", "disk_mb", "runtime")}


def resource(job, pick):
    def function(wildcards, attempt):
        return pick(request(job, wildcards, attempt))

    function.__signature__ = inspect.signature(function)  # or it is worked out anew for every job
    return function


def placement():
    """The embed job's GPUs, nodes and partition, in the form that the site wants."""

    def varying(name):
        return resource("embed", lambda request: site.placement(request.gpus, settings.nodes)[name])

    # Functions only for what depends on the sample: each one slows a dry run.
    none, some = (site.placement(gpus, settings.nodes) for gpus in (0, 1))
    return {name: none[name] if none[name] == some[name] else varying(name) for name in none}


def check_nodes():
    if settings.nodes > 1 and not on_cluster():
        sys.exit(f"error: setting 'nodes' is {settings.nodes}, which needs --profile slurm")
