"""How a site wants its jobs asked for, as Snakemake resources for the Slurm plugin."""

import math
import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from readvec.common.errors import ReadvecError

# All that the plugin accepts in the name of a GPU.
_GPU_TYPE = re.compile(r"[A-Za-z0-9_.]+")
# The plugin asks for a job's state at least this often, and itself avoids squeue below the second figure.
_SLOWEST_POLL, _PLUGINS_LEAST_AGE = 180, 30


@dataclass(frozen=True)
class Site:
    """The lines under `default-resources` in profiles/slurm that our own requests must fit in with."""

    gpu_request: str | None = None
    gpu_type: str | None = None
    gpu_partition: str | None = None
    slurm_partition: str | None = None
    mem_mb_per_cpu: str | None = None

    @classmethod
    def from_resources(cls, defaults: Mapping[str, Any] | None, profile: Mapping[str, Any]) -> Self:
        """From Snakemake's default resources, whose `raw` is the text that was given for each."""
        given = {name: str(resource.raw).strip("'\"") for name, resource in (defaults or {}).items()}
        _refuse_dropped_lines(given, profile)
        if profile.get("executor") == "slurm":
            given = {"gpu_request": "gpus"} | given
        site = cls(**{name: given.get(name) for name in cls.__annotations__})
        if site.gpu_request not in (None, "gpus", "gres"):
            raise ReadvecError(
                f"in the profile, gpu_request is '{site.gpu_request}', but must be gpus or gres"
            )
        if site.gpu_type and not _GPU_TYPE.fullmatch(site.gpu_type):
            raise ReadvecError(
                f"in the profile, gpu_type is '{site.gpu_type}', but Snakemake's Slurm plugin takes only "
                "letters, digits, _ and . there.\nRemove that line. Choose the cards by gpu_partition, or "
                "by a feature of their nodes (sinfo -o '%G %f'): --set-resources embed:constraint=FEATURE"
            )
        return site

    @property
    def is_described(self) -> bool:
        return self.gpu_request is not None

    def memory_per_cpu(self, mem_mb: int, threads: int) -> int:
        """For a site that asks so. The plugin then ignores `mem_mb`."""
        least = int(self.mem_mb_per_cpu) if str(self.mem_mb_per_cpu).isdigit() and self.mem_mb_per_cpu else 0
        return max(least, math.ceil(mem_mb / threads))

    def placement(self, gpus: int, nodes: int) -> dict[str, int | str | None]:
        """For an embed job with `gpus` on each node. None leaves a resource out."""
        # --gpus counts for the whole job, and Slurm may split it unevenly; --gres counts for each node.
        as_gres = gpus > 0 and (self.gpu_request == "gres" or nodes > 1)
        return {
            "nodes": nodes,
            "gpu": None if as_gres or not gpus else gpus,
            "gpu_model": None if as_gres or not gpus else self.gpu_type,
            "gres": ":".join(filter(None, ["gpu", self.gpu_type, str(gpus)])) if as_gres else None,
            "slurm_partition": (self.gpu_partition if gpus else None) or self.slurm_partition,
            # `mpi` makes the plugin leave srun to us; `tasks_per_gpu` stops it asking for more tasks.
            "mpi": "srun" if nodes > 1 else None,
            "tasks": nodes if nodes > 1 else None,
            "tasks_per_gpu": 0,
        }


def _refuse_dropped_lines(given: Mapping[str, str], profile: Mapping[str, Any]) -> None:
    lines = profile.get("default-resources") or []
    if isinstance(lines, Mapping):
        lines = [f"{name}={value}" for name, value in lines.items()]
    if dropped := [
        line for line in lines if line.partition("=")[0] not in given and line != "gpu_request=gpus"
    ]:
        raise ReadvecError(
            "--default-resources replaces all of the profile's default-resources, so jobs would go without "
            f"some.\nPut your line in the profile, or add these to the option: {shlex.join(dropped)}"
        )


def show_hidden_partitions() -> None:
    """squeue leaves out their jobs unless told otherwise, and the plugin would wait for those for ever."""
    os.environ["SQUEUE_ALL"] = "1"


def refuse_short_memory(profile: Mapping[str, Any]) -> None:
    """The plugin would wait for ever on a job that squeue forgot between two of its queries."""
    if profile.get("slurm-status-command") != "squeue":
        return
    with suppress(OSError):
        config = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True).stdout
        found = re.search(r"^MinJobAge *= *(\d+) sec", config, re.MULTILINE)
        if found and _PLUGINS_LEAST_AGE <= int(found[1]) <= _SLOWEST_POLL:
            raise ReadvecError(
                f"this cluster forgets a job {found[1]} s after it ends, and Snakemake could miss that.\n"
                "In the profile, set slurm-status-command: sacct"
            )


def granted_gpus(resources: Mapping[str, Any]) -> int:
    """For each node, from the job's final resources, so that --set-resources is honoured."""
    count = str(resources.get("gpu") or resources.get("gres") or 0).rpartition(":")[2]
    return int(count) if count.isdigit() else 1
