import os
import signal

import huggingface_hub.constants
import pytest
import torch
from hypothesis import HealthCheck, settings

from helpers import CHUNK_BASES, ESM2, NT_V2, READS, chunked_job, embed_here, unavailable
from readvec import ReadvecError
from readvec.common.settings import with_defaults
from readvec.models.fetch import fetch_model
from readvec.tables.merge import merge_parts

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The tests run side by side, so threads that spin while they wait would slow them severalfold.
torch.set_num_threads(1)
os.environ.update(OMP_WAIT_POLICY="passive", OPENBLAS_THREAD_TIMEOUT="4")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of their many processes would compile the package
# A script's background jobs ignore SIGINT, and so would the runs that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """The manual's tests are slow ones. The longest files start first, so that none runs alone at the end."""
    longest = ["test_slurm", "test_docs", "test_workflow", "test_ranks", "test_gpu_check", "test_report"]
    for item in items:
        if item.path.stem == "test_docs":
            item.add_marker("slow")
    items.sort(key=lambda item: longest.index(item.path.stem) if item.path.stem in longest else len(longest))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("torch sees no CUDA device")


@pytest.fixture(autouse=True)
def one_thread():
    """A job that runs in this process sets torch's threads."""
    yield
    torch.set_num_threads(1)


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """One for all workers, and not the user's. Downloaded models stay where they are."""
    shared = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", huggingface_hub.constants.HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str((shared.parent if "popen" in shared.name else shared) / "cache"))
        yield


@pytest.fixture(scope="session")
def esm2():
    try:
        return fetch_model(with_defaults(model=ESM2))
    except ReadvecError as error:
        unavailable("hub", str(error).splitlines()[0])


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The table of READS, from one process that met no fault."""
    folder = tmp_path_factory.mktemp("undisturbed")
    merge_parts(embed_here(chunked_job(folder, READS, NT_V2, chunk_bases=CHUNK_BASES)), folder / "t.parquet")
    return folder / "t.parquet"
