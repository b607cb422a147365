"""torchrun for one node of an embed job."""

import logging

from torch.distributed import run as torchrun
from torch.distributed.elastic.multiprocessing import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

from readvec.common.errors import ReadvecError
from readvec.jobs.meeting import Meeting, how_it_ended


def run_node(meeting: Meeting) -> None:
    job = meeting.job()
    logging.getLogger("torch.distributed.elastic").setLevel(logging.CRITICAL)
    options = {
        "nnodes": job.settings.nodes,
        "nproc-per-node": job.ranks_per_node,
        "rdzv-backend": "c10d",
        "rdzv-endpoint": meeting.rendezvous,
        # The default store would listen on every interface, for anyone.
        "rdzv-conf": "store_type=file,is_host=1",
        "log-dir": meeting.folder / "torchrun",
    }
    if job.settings.nodes == 1:  # spares a name look-up; several nodes need their names, to tell them apart
        options["local-addr"] = "127.0.0.1"
    try:
        torchrun.main(
            [
                *(f"--{name}={value}" for name, value in options.items()),
                "--no-python",
                *meeting.command("rank"),
            ]
        )
    except SignalException as error:
        raise ReadvecError(f"the job was stopped by {error.sigval.name}") from error
    except ChildFailedError as error:
        rank, failure = error.get_first_failure()
        raise ReadvecError(how_it_ended(f"rank {rank}", failure.exitcode)) from error
