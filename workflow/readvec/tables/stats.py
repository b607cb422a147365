"""What is recorded of a sample: the provenance in its table, and its stats file."""

import platform
from collections import Counter
from importlib.metadata import version
from typing import Any

import numpy as np
import pyarrow as pa

from readvec import __version__
from readvec.jobs.job import Job
from readvec.jobs.parts import Work
from readvec.models.provenance import Provenance, vector_provenance


def provenance_of(job: Job, works: list[Work]) -> Provenance:
    return {
        **vector_provenance(job.model, job.settings),
        "precision": _all_of(works, "precision"),
        "inputs": job.manifest.inputs,
        "software": {"readvec": __version__, "python": platform.python_version()}
        | {name: version(name) for name in ("torch", "transformers", "tokenizers")}
        | {library.__name__: library.__version__ for library in (np, pa)}  # quicker, since they are loaded
        | job.manifest.software,
    }


def stats_of(job: Job, works: list[Work], provenance: Provenance) -> dict[str, Any]:
    """Each part carries its own cost, so the figures cover every attempt that contributed."""
    manifest = job.manifest
    counts = ["sample", "reads_in", "reads_embedded", "reads_dropped", "reads_cut"]
    counts += ["bases_in", "bases_embedded", "bases_dropped", "bases_cut"]
    busy = sum(work.seconds for work in works)
    chunks_by_rank = Counter(work.rank for work in works)
    seconds = busy / max(1, len(chunks_by_rank))
    return {
        **{name: getattr(manifest, name) for name in counts},
        "rows": manifest.rows,
        "sequences_computed": sum(work.sequences for work in works),
        "device": _all_of(works, "device"),
        "nodes": job.settings.nodes,
        "gpus": job.gpus * job.settings.nodes,
        "ranks": job.ranks,
        "chunks_by_rank": dict(sorted(chunks_by_rank.items())),
        "seconds": round(seconds, 3),
        "reads_per_second": round(manifest.reads_embedded / seconds, 1) if works else None,
        "gpu_seconds": round(busy, 3) if job.on_gpus else 0,
        "waiting_share": round(sum(work.waiting_seconds for work in works) / busy, 4) if works else None,
        "peak_gpu_bytes": max((work.method.peak_gpu_bytes for work in works), default=0),
        "precision": provenance["precision"],
        "kernels": _all_of(works, "kernels"),
        "drift": max((work.method.drift for work in works), default=None),
        "bias": max((work.method.bias for work in works), default=None),
        "stepped_down": sorted({reason for work in works for reason in work.method.stepped_down}),
        "read_lengths": manifest.read_lengths,
        "measures": manifest.measures,
        "files": manifest.files,
        "provenance": provenance,
    }


def _all_of(works: list[Work], field: str) -> str | None:
    return " + ".join(sorted({getattr(work.method, field) for work in works})) or None
