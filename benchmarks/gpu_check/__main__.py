"""Runs each part in processes of its own, under a deadline, and writes the results as they come."""

import argparse
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks import CHECKOUT, gpu_check
from benchmarks.gpu_check.bench import Bench
from benchmarks.markdown import Row, table
from readvec.common.errors import first_line
from readvec.common.files import write_json

# Each part's title, and the second by which it must end. What one part does not use, the next may.
PARTS = {
    "machine": ("The machine", 30),
    "accuracy": ("Every arithmetic against float32", 130),
    "job": ("Two ranks, killed once and resumed", 190),
    "speed": ("Beside transformers and the ceiling", 405),
    "profile": ("Where the time goes", 465),
}
_MOST_PROCESSES = 10


def main() -> None:
    options = _options()
    if options.part:
        return _run_part(options)
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "log.txt").write_text("")
    results: dict[str, Any] = {}
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        for name, (title, deadline) in PARTS.items():
            print(f"{title} ... ", end="", flush=True)
            _supervise(name, Path(scratch), start + deadline * options.patience, options, results)
            print(f"{results[name]['status']} after {results[name]['seconds']:.0f} s")
    print(f"\n{_summary(results)}\nThis is in {options.out / 'summary.md'}, beside results.json and log.txt.")
    sys.exit(any(part["status"] != "passed" for part in results.values()))


def _supervise(
    name: str, scratch: Path, deadline: float, options: argparse.Namespace, results: dict[str, Any]
) -> None:
    # Compiling is what takes the time in the accuracy part, so its cases run side by side.
    count = min(_MOST_PROCESSES, max(1, len(os.sched_getaffinity(0)) * 2 // 3)) if name == "accuracy" else 1
    command = [sys.executable, "-m", gpu_check.__name__, "--out", str(scratch), "--device", options.device]
    # With an empty cache, the kernels are timed anew.
    environment = os.environ | {"XDG_CACHE_HOME": str(scratch), "HF_HUB_OFFLINE": "1"}
    if count > 1:
        environment |= {"OMP_NUM_THREADS": "2", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    start, processes = time.monotonic(), []
    try:
        with (options.out / "log.txt").open("a") as log:
            for index in range(count):
                processes.append(
                    subprocess.Popen(
                        [*command, "--part", name, "--share", str(index), str(count)],
                        cwd=CHECKOUT, env=environment, stdout=log, stderr=log, start_new_session=True,
                    )
                )  # fmt: skip
        while True:
            codes = [process.poll() for process in processes]
            rows = [row for path in sorted(scratch.glob(f"{name}-*.rows")) for row in _rows_in(path)]
            if None in codes:
                status = "running" if time.monotonic() < deadline else "out of time"
            else:
                status = "failed" if any(codes) or not all(row.get("ok", True) for row in rows) else "passed"
            results[name] = {"status": status, "seconds": round(time.monotonic() - start, 1), "rows": rows}
            write_json(options.out / "results.json", results)
            (options.out / "summary.md").write_text(_summary(results))
            if status != "running":
                return
            time.sleep(0.5)
    finally:
        for process in processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _rows_in(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]  # the last may be half written


def _summary(results: dict[str, Any]) -> str:
    return "\n".join(
        f"## {PARTS[name][0]}: {part['status']}\n\n{table(part['rows'])}\n" for name, part in results.items()
    )


def _run_part(options: argparse.Namespace) -> None:
    bench = Bench(options.device, options.out, *options.share)
    with (options.out / f"{options.part}-{bench.index}.rows").open("w") as file:
        try:
            for row in importlib.import_module(f"{gpu_check.__name__}.{options.part}").run(bench):
                print(json.dumps(row), file=file, flush=True)
        except Exception as error:
            traceback.print_exc()
            print(
                json.dumps({"ok": False, "error": f"{type(error).__name__}: {first_line(error)}"}), file=file
            )


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=f"python -m {gpu_check.__name__}", description=gpu_check.__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--device", choices=["cuda", "cpu"], default="cuda", help="cpu runs it at small sizes"
    )
    parser.add_argument(
        "--patience", type=float, default=1, help="stretches the deadlines, for a slower card"
    )
    parser.add_argument("--part", help=argparse.SUPPRESS)
    parser.add_argument("--share", type=int, nargs=2, help=argparse.SUPPRESS)
    return parser.parse_args()


if __name__ == "__main__":
    main()
