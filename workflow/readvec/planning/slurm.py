"""How a site wants its GPUs asked for, as Snakemake resources for the Slurm plugin."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from readvec.common.errors import ReadvecError


@dataclass(frozen=True)
class Site:
    """The lines under `default-resources` in profiles/slurm that concern GPU jobs."""

    gpu_request: str | None = None
    gpu_type: str | None = None
    gpu_partition: str | None = None
    slurm_partition: str | None = None

    @classmethod
    def from_resources(cls, defaults: Mapping[str, Any] | None) -> Self:
        """From Snakemake's default resources, whose `raw` is the text in the profile."""
        given = {name: str(resource.raw).strip("'\"") for name, resource in (defaults or {}).items()}
        site = cls(**{field.name: given.get(field.name) for field in fields(cls)})
        if site.gpu_request not in (None, "gpus", "gres"):
            raise ReadvecError(
                f"in the profile, gpu_request is '{site.gpu_request}', but must be gpus or gres"
            )
        return site

    @property
    def is_described(self) -> bool:
        return self.gpu_request is not None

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


def granted_gpus(resources: Mapping[str, Any]) -> int:
    """For each node, from the job's final resources, so that --set-resources is honoured."""
    count = str(resources.get("gpu") or resources.get("gres") or 0).rpartition(":")[2]
    return int(count) if count.isdigit() else 1
