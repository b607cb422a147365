"""The speed benchmark, short, with the targets of an H100 beside its figures."""

from collections.abc import Iterator

from benchmarks.gpu_check.bench import Bench
from benchmarks.markdown import Row
from benchmarks.speed import Race, compare

_CEILING_TARGETS = {
    ("nt-v2-50m", "150-base"): ", 0.5 of the ceiling",
    ("nt-v2-500m", "150-base"): ", 0.65 of the ceiling",
}


def run(bench: Bench) -> Iterator[Row]:
    race = Race(rounds=2, seconds=1) if bench.is_gpu else Race(rounds=1, seconds=0.02, sample_reads=1000)
    for name in bench.models:
        settings = bench.settings_for(name, max_tokens=None if bench.is_gpu else 100)
        for row in compare(name, settings, ["150-base", "windows"], race):
            if row["contender"] == "readvec":
                row["target on an H100"] = "a lead of 2 over tuned" + _CEILING_TARGETS.get(
                    (name, row["workload"]), ""
                )
            yield row
