"""What the check runs on."""

import importlib.metadata
import importlib.util
import os
import shutil
from collections.abc import Iterator

import torch

from benchmarks.gpu_check.bench import Bench
from benchmarks.markdown import Row
from readvec.inference.devices import choose_device, name_of, native_precisions


def run(bench: Bench) -> Iterator[Row]:
    libraries = [name for name in ("torch", "triton", "transformers") if importlib.util.find_spec(name)]
    yield {"what": "software", "is": ", ".join(f"{n} {importlib.metadata.version(n)}" for n in libraries)}
    yield {"what": "C compiler", "is": shutil.which("gcc") or shutil.which("clang") or "none"}
    yield {"what": "cores", "is": len(os.sched_getaffinity(0))}
    device = choose_device(bench.device)
    yield {"what": "device", "is": f"{torch.cuda.device_count() if bench.is_gpu else 1} x {name_of(device)}"}
    yield {"what": "types", "is": ", ".join(native_precisions(device))}
