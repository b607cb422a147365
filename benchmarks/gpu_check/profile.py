"""A rank's loop on 150-base reads under torch's profiler: time by kernel, and time spent waiting."""

from collections import Counter
from collections.abc import Iterable, Iterator

from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

from benchmarks.contenders import Readvec
from benchmarks.gpu_check.bench import Bench
from benchmarks.markdown import Row
from readvec.common.threads import switch_threads_promptly
from readvec.inference.devices import choose_device
from readvec.models.fetch import fetch_model
from readvec.reads.bases import random_sequences

_SHOWN = 12


def run(bench: Bench) -> Iterator[Row]:
    switch_threads_promptly()
    activity, kind = (
        (ProfilerActivity.CUDA, DeviceType.CUDA) if bench.is_gpu else (ProfilerActivity.CPU, DeviceType.CPU)
    )
    # Several chunks, so that the hand-over between them is seen.
    for name, reads in zip(bench.models, (160_000, 60_000) if bench.is_gpu else (300,), strict=True):
        settings = bench.settings_for(name)
        rank = Readvec(
            fetch_model(settings),
            settings,
            choose_device(bench.device),
            40_000_000 if bench.is_gpu else reads,
        )
        profiler = profile(activities=[activity])
        rank.run(random_sequences([150] * reads), bench.scratch / f"profile-{name}", around=profiler)
        kernels = [
            event
            for event in profiler.events()
            if event.device_type == kind and event.cpu_parent is None and not event.is_user_annotation
        ]
        span, idle = span_and_gaps((event.time_range.start, event.time_range.end) for event in kernels)
        yield {
            "model": name,
            "kernel": "the device waits for the host (target: under 0.05)",
            "share": idle / span,
        }
        times: Counter[str] = Counter()
        for event in kernels:
            times[event.name[:90]] += event.time_range.elapsed_us()
        yield from (
            {"model": name, "kernel": kernel, "share": taken / span}
            for kernel, taken in times.most_common(_SHOWN)
        )


def span_and_gaps(intervals: Iterable[tuple[float, float]]) -> tuple[float, float]:
    """The time from the first start to the last end, and how much of it no interval covers."""
    (first, covered_until), *later = sorted(intervals)
    gaps = 0.0
    for start, end in later:
        gaps += max(0, start - covered_until)
        covered_until = max(covered_until, end)
    return covered_until - first, gaps
