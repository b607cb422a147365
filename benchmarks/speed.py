"""readvec beside transformers and the hardware's ceiling: python -m benchmarks.speed"""

import argparse
import multiprocessing
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from operator import attrgetter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import torch

from benchmarks import markdown
from benchmarks.checkpoints import SHAPES, write_checkpoint
from benchmarks.contenders import Baseline, Readvec, Result, take_one_core
from benchmarks.markdown import Row
from benchmarks.workloads import LENGTHS, make_reads
from readvec.common.errors import first_line
from readvec.common.settings import Settings, with_defaults
from readvec.common.threads import switch_threads_promptly
from readvec.inference.accuracy import error_of
from readvec.inference.arithmetic import DTYPES, KINDS
from readvec.inference.devices import choose_device, name_of, native_precisions
from readvec.inference.plan import make_plan
from readvec.models.families import load_checkpoint
from readvec.models.fetch import fetch_model
from readvec.models.info import ModelInfo
from readvec.models.tokenizers.base import Tokenizer
from readvec.reads.bases import normalise

PRESETS = {
    "quick": {"nt-v2-50m": ["150-base", "windows"], "nt-v2-500m": ["150-base", "windows"]},
    "full": {name: list(LENGTHS) for name in ("nt-v2-50m", "nt-v2-500m", "esm2-35m")},
}
# The share of the ceiling that each might reach, by which it is given reads for about --seconds.
_EXPECTED_SHARE = {"cuda": {"plain": 0.02, "readvec": 0.5}, "cpu": {"readvec": 1.3}}
_USUAL_SHARE = {"cuda": 0.25, "cpu": 0.8}
_PEERS = [
    f"{library} {precision}" for library in ("onnxruntime", "openvino") for precision in ("fp32", "int8")
]
_ESSENTIAL = ("plain", "tuned", "readvec")
_BY_CORE = ", a process a core"  # as a large job runs on a CPU, and as an expert could run the others
_COLUMNS = [
    "model",
    "workload",
    "contender",
    "how",
    "reads",
    "reads/s",
    "readvec's lead",
    "of ceiling",
    "waiting",
    "start-up s",
    "peak GB",
    "drift",
    "bias",
]


@dataclass(frozen=True)
class Race:
    rounds: int = 3
    seconds: float = 3  # about how long each measurement lasts
    sample_reads: int = 40_000_000  # the size of job that readvec prepares for
    peers: bool = False
    by_core: bool = False


@dataclass(frozen=True)
class Trial:
    contender: str
    model: ModelInfo
    settings: Settings
    flops: float  # to spend on a round
    sample_reads: int


def main() -> None:
    options = _options()
    device = choose_device(options.device)
    hardware = name_of(device) if device.type == "cuda" else f"{torch.get_num_threads()} CPU threads"
    print(f"{hardware}, torch {torch.__version__}\n\n{markdown.header(_COLUMNS)}", flush=True)
    cases, race = (
        PRESETS[options.preset],
        Race(options.rounds, options.seconds, options.sample_reads, options.peers, device.type == "cpu"),
    )
    for name in options.models or cases:
        with tempfile.TemporaryDirectory() as scratch:
            folder = write_checkpoint(Path(scratch), SHAPES[name]) if name in SHAPES else name
            settings = with_defaults(
                model=str(folder), device=device.type, precision=options.precision, kernels=options.kernels
            )
            for row in compare(name, settings, options.workloads or cases.get(name, ["150-base"]), race):
                print(markdown.line(row, _COLUMNS), flush=True)


def compare(name: str, settings: Settings, workloads: list[str], race: Race) -> Iterator[Row]:
    """The contenders and the ceiling take turns, and each one's best round counts: machines vary."""
    device, model = choose_device(settings.device), fetch_model(settings)
    precision = settings.precision if settings.precision in DTYPES else native_precisions(device)[0]
    contenders = ["plain", "tuned", *["tuned+compile"] * (device.type == "cuda"), "readvec"]
    contenders += ["readvec fp32", *_PEERS] * race.peers
    if race.by_core:
        contenders += [one + _BY_CORE for one in contenders if one != "plain" and "int8" not in one]
    cores = {one: torch.get_num_threads() if one.endswith(_BY_CORE) else 1 for one in contenders}
    flops = race.seconds * measure_ceiling(device, DTYPES[precision])
    trials = [
        Trial(
            one,
            model,
            settings,
            flops
            / cores[one]
            * _EXPECTED_SHARE[device.type].get(one.removesuffix(_BY_CORE), _USUAL_SHARE[device.type]),
            race.sample_reads,
        )
        for one in contenders
    ]
    with ExitStack() as stack:
        # A process each, so that none inherits another's memory, caches or imports.
        processes = {trial: _processes(cores[trial.contender], stack) for trial in trials}
        if device.type == "cuda":  # its host has the cores to load them side by side
            wait([process.submit(start_up, trial) for trial, (process,) in processes.items()])
        for workload in workloads:
            rounds, ceiling = defaultdict(list), 0.0
            case = {"model": name, "workload": Path(workload).stem}
            for _ in range(race.rounds):
                ceiling = max(ceiling, measure_ceiling(device, DTYPES[precision]))
                for trial, own in list(processes.items()):
                    outcomes = [process.submit(run_trial, trial, workload) for process in own]
                    if trial.contender not in _ESSENTIAL and (error := outcomes[0].exception()):
                        yield case | {"contender": trial.contender, "how": f"failed: {first_line(error)}"}
                        del processes[trial]
                    else:
                        rounds[trial.contender].append(_together([outcome.result() for outcome in outcomes]))
            yield from (case | row for row in _rows(rounds, ceiling))
            yield case | {"contender": "ceiling", "how": f"{precision}, {ceiling / 1e9:,.0f} GFLOP/s"}


def _processes(count: int, stack: ExitStack) -> list[ProcessPoolExecutor]:
    spawn = multiprocessing.get_context("spawn")
    set_up = partial(take_one_core, spawn.Barrier(count)) if count > 1 else None
    return [stack.enter_context(ProcessPoolExecutor(1, spawn, set_up)) for _ in range(count)]


def _together(results: list[Result]) -> Result:
    """They started at once, and the slowest counts."""
    slowest, count = max(results, key=attrgetter("seconds")), len(results)
    return replace(
        slowest,
        reads=count * slowest.reads,
        flops=count * slowest.flops,
        peak_bytes=count * slowest.peak_bytes,
    )


def measure_ceiling(device: torch.device, dtype: torch.dtype) -> float:
    """FLOP/s of one large matrix product, the best of several tries and, on a CPU, of its two libraries."""
    size = 8192 if device.type == "cuda" else 2048
    x, weight = torch.randn(2, size, size, device=device).to(dtype)
    products = [lambda: torch.nn.functional.linear(x, weight)]
    if device.type == "cpu" and (dtype == torch.float32 or "bf16" in native_precisions(device)):
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, size)
        products.append(lambda: torch.ops.mkldnn._linear_pointwise(x, packed, None, "none", [], ""))
    times = []
    for product in products * 3:
        start = time.perf_counter()
        float([product() for _ in range(2)][-1][0, 0])  # reading a value waits for the device
        times.append((time.perf_counter() - start) / 2)
    return 2 * size**3 / min(times)


def run_trial(trial: Trial, workload: str) -> Result:
    contender, loading = _started(trial)
    reads = _reads(trial, workload)
    with tempfile.TemporaryDirectory() as scratch:
        result = contender.run(reads, Path(scratch, "run"))
    torch.cuda.empty_cache()  # for the next contender
    return replace(result, start_up=loading + result.start_up, flops=_flops(trial.model, reads))


def start_up(trial: Trial) -> None:
    _started(trial)


@cache
def _started(trial: Trial) -> tuple[Readvec | Baseline, float]:
    switch_threads_promptly()
    start, device = time.perf_counter(), choose_device(trial.settings.device)
    if trial.contender.startswith("readvec"):
        settings = replace(trial.settings, precision="fp32") if "fp32" in trial.contender else trial.settings
        return Readvec(trial.model, settings, device, trial.sample_reads), time.perf_counter() - start
    return Baseline(trial.contender.removesuffix(_BY_CORE), trial.model, device), time.perf_counter() - start


def _reads(trial: Trial, workload: str) -> list[str]:
    """Every contender's reads begin alike, so that their vectors can be compared."""
    bases = trial.flops / trial.model.flops(trial.settings, 1, 150) * 150
    if workload in LENGTHS:
        return make_reads(workload, bases, trial.model.window_bases)
    first = next(pq.ParquetFile(workload).iter_batches(int(bases / 30) + 4, columns=["sequence"]))[
        "sequence"
    ].to_pylist()
    return first[: max(4, int(bases * len(first) / sum(map(len, first))))]


def _flops(model: ModelInfo, reads: list[str]) -> float:
    """From the true length of every window, on an even pick of the reads."""
    picked = reads[:: len(reads) // 20_000 + 1]
    plan = make_plan(normalise(picked), _tokenizer(Path(str(model.folder))), model.context, False)
    tokens = np.diff(plan.offsets)[plan.places]
    by_window = model.layers * tokens * (2.0 * model.layer_weights + 4 * tokens * model.width)
    return np.add.reduceat(by_window, plan.window_offsets[:-1])[plan.rows].sum() * len(reads) / len(picked)


@cache
def _tokenizer(folder: Path) -> Tokenizer:
    return load_checkpoint(folder).tokenizer


def _rows(rounds: dict[str, list[Result]], ceiling: float) -> Iterator[Row]:
    best = {name: min(own, key=attrgetter("seconds")) for name, own in rounds.items()}
    ours, reference = best.get(f"readvec{_BY_CORE}", best["readvec"]), best["plain"].first_vectors
    for contender, result in best.items():
        shared = min(len(reference), len(result.first_vectors))
        yield {
            "contender": contender,
            "how": result.how,
            "reads": result.reads,
            "reads/s": result.reads / result.seconds,
            "readvec's lead": ours.flops / ours.seconds / (result.flops / result.seconds),
            "of ceiling": result.flops / result.seconds / ceiling,
            "waiting": result.waiting_seconds and result.waiting_seconds / result.seconds,
            "start-up s": rounds[contender][0].start_up,
            "peak GB": result.peak_bytes / 1e9,
            **error_of(result.first_vectors[:shared], reference[:shared])._asdict(),
        }


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=PRESETS, default="quick")
    parser.add_argument(
        "--models",
        nargs="+",
        help=f"of {', '.join(SHAPES)}; or NT, ESM-2, Llama or Mistral folders or hub ids",
    )
    parser.add_argument(
        "--workloads", nargs="+", help=f"of {', '.join(LENGTHS)}; or Parquet files with `sequence`"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", choices=["auto", "cuda", "cpu"], default="auto")
    parser.add_argument("--precision", choices=["auto", "int8", *DTYPES], default="auto")
    parser.add_argument("--kernels", choices=["auto", *KINDS], default="auto")
    parser.add_argument("--peers", action="store_true", help="add ONNX Runtime and OpenVINO, on a CPU")
    parser.add_argument("--seconds", type=float, default=3, help="about how long each measurement lasts")
    parser.add_argument(
        "--sample-reads", type=int, default=40_000_000, help="the job size that readvec prepares for"
    )
    return parser.parse_args()


if __name__ == "__main__":
    main()
