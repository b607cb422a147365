"""`python -m benchmarks.gpu_check`, on a CPU."""

import json
import math
import sys

import pytest
from benchmarks.gpu_check import __main__ as gpu_check
from benchmarks.gpu_check.accuracy import verdict
from benchmarks.gpu_check.profile import span_and_gaps

from helpers import REPO, call
from readvec.inference.accuracy import Error, limits_of

FAMILIES = ["nt-v2", "nt-v1", "dnabert-2"]


@pytest.mark.slow
@pytest.mark.release
def test_the_gpu_check_on_a_bare_machine(tmp_path):
    """With nothing of ours installed, and none of the packages that such a machine lacks."""
    lacking = ["snakemake", "Bio", "dnaio", "xopen", "jsonschema", "openpyxl", "duckdb", "thrift"]
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({lacking}))\n"
        "sys.path[:] = [entry for entry in sys.path if not entry.endswith('/workflow')]\n"
    )
    command = [sys.executable, "-m", "benchmarks.gpu_check", "--out", tmp_path / "out", "--device", "cpu"]
    # Compiling has tests of its own.
    call(*command, "--patience", 9, cwd=REPO, env={"PYTHONPATH": str(tmp_path), "TORCH_COMPILE_DISABLE": "1"})
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert {name: part["status"] for name, part in results.items()} == dict.fromkeys(
        gpu_check.PARTS, "passed"
    )
    assert {row["family"] for row in results["accuracy"]["rows"]} == {*FAMILIES, "esm2", "mistral"}
    assert [row["contender"] for row in results["speed"]["rows"]] == [
        "plain",
        "tuned",
        "readvec",
        "ceiling",
    ] * 2
    summary = (tmp_path / "out/summary.md").read_text()
    assert "| resumed with those parts |  | yes |" in summary
    assert "| aten::linear |" in summary


def test_a_part_of_the_check_that_fails_or_hangs_stops_no_other(tmp_path, monkeypatch):
    parts = {"speed": ("Too slow", 0), "missing": ("Broken", 600), "machine": ("Fine", 600)}
    monkeypatch.setattr(gpu_check, "PARTS", parts)
    monkeypatch.setattr(sys, "argv", ["gpu_check", "--out", str(tmp_path), "--device", "cpu"])
    with pytest.raises(SystemExit, match="True"):
        gpu_check.main()
    results = json.loads((tmp_path / "results.json").read_text())
    assert [part["status"] for part in results.values()] == ["out of time", "failed", "passed"]


def test_waiting_is_the_time_that_no_kernel_covers():
    assert span_and_gaps([(12, 20), (0, 5), (1, 3), (4, 9)]) == (20, 3)


@pytest.mark.parametrize(
    ("found", "with_plain_kernels", "is_ok"),
    [
        (Error(0.002, 0.002), None, True),
        (Error(0.016, 0.015), None, False),
        (Error(0.016, 0.015), Error(0.015, 0.015), True),
        (Error(0.04, 0.015), Error(0.015, 0.015), False),
        (Error(0.5, 0.5), Error(0.5, 0.5), False),
        (Error(math.nan, math.nan), Error(0.015, 0.015), False),
    ],
)
def test_a_kernel_is_not_blamed_for_a_coarse_type(found, with_plain_kernels, is_ok):
    of_the_type = with_plain_kernels and {"windows": with_plain_kernels}
    assert verdict({"windows": found}, limits_of("bf16"), of_the_type)["ok"] is is_ok
