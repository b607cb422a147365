"""Snakemake in a process of its own, forked from one that has imported it: that is most of a run's cost.

Each such process imports this module, so it imports nothing of ours.
"""

import asyncio
import atexit
import multiprocessing
import os
import runpy
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(["snakemake.cli", "smart_open", "jsonschema", "pytest"])


@contextmanager
def snakemake_started(arguments, cwd, env=None):
    """Yields the process, and the file that has both of its streams."""
    with tempfile.NamedTemporaryFile() as output:
        given = list(map(str, arguments)), cwd, os.environ | (env or {}), output.name
        (process := _SERVER.Process(target=_run, args=given)).start()
        try:
            yield process, Path(output.name)
        finally:
            process.kill()


def snakemake(*arguments, cwd, succeeds=True, env=None):
    """Its output."""
    with snakemake_started(arguments, cwd, env) as (process, output):
        process.join(600)
        assert process.exitcode is not None and (process.exitcode == 0) == succeeds, output.read_text()
        return output.read_text()


def _run(arguments, cwd, env, output):
    from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for stream in (1, 2):
        os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), stream)
    sys.argv[1:] = arguments
    # Whatever its options, Slurm's plugin waits 10 seconds longer after each look at a job that still runs.
    RemoteExecutor.sleep = lambda _: asyncio.sleep(0.5)
    try:
        runpy.run_module("snakemake", run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()  # which multiprocessing leaves out
