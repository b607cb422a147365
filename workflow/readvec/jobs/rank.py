"""A rank of an embed job: its device, its weights, and its share of the chunks."""

import logging
import os
import threading
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import cast

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from readvec.inference.devices import choose_device
from readvec.inference.embedder import Advance, Embedder, KmerEmbedder
from readvec.inference.network_embedder import NetworkEmbedder
from readvec.jobs.job import Job
from readvec.jobs.meeting import Meeting
from readvec.jobs.worker import embed_chunks
from readvec.models.model import Network

_START_TIMEOUT = timedelta(minutes=15)  # large weights load slowly from a busy file system

log = logging.getLogger(__name__)


def run_rank(meeting: Meeting) -> None:
    threading.Thread(target=_exit_with_launcher, daemon=True).start()
    job, rank = meeting.job(), int(os.environ["RANK"])
    store = dist.FileStore(str(meeting.store), -1)  # -1: no rank may delete it while others still claim
    store.set_timeout(_START_TIMEOUT)

    embedder: Embedder
    if job.model.is_network:
        embedder = NetworkEmbedder(job.model, job.settings, _device(job, int(os.environ["LOCAL_RANK"])))
        if job.ranks > 1:  # DDP takes seconds to start, and one rank has nobody to share with
            share_weights(embedder.network, store, rank, job.ranks)
    else:
        embedder = KmerEmbedder(job.model, job.settings)
    _work(job, embedder, _claims(meeting.chunks(), store, rank, job.ranks), rank, meeting.progress_of(rank))


def run_only_rank(job: Job, chunks: list[int], advance: Advance) -> None:
    """On the CPU, in the launcher's own process, which may have loaded torch already."""
    torch.set_num_threads(job.threads)
    _work(job, NetworkEmbedder(job.model, job.settings, torch.device("cpu")), chunks, 0, advance)


def _work(job: Job, embedder: Embedder, claims: Iterable[int], rank: int, advance: Advance) -> None:
    log.info("rank %d of %d is ready; threads: %d", rank, job.ranks, torch.get_num_threads())
    embed_chunks(job, embedder, claims, rank, advance)


def _device(job: Job, local_rank: int) -> torch.device:
    if not job.on_gpus:
        return torch.device("cpu")
    index = local_rank % max(1, job.gpus)
    granted = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    if len(granted) >= job.gpus and any(name.startswith("MIG-") for name in granted):
        os.environ["CUDA_VISIBLE_DEVICES"] = granted[index]  # a process can use only one slice
        return choose_device("cuda")
    return choose_device("cuda", index, needed=job.gpus)


def share_weights(network: Network, store: dist.Store, rank: int, ranks: int) -> None:
    """Give every rank the weights of rank 0. This is the job's only collective.

    It runs between the hosts' memories, since NCCL would bring its own ways to hang for one broadcast.
    """
    dist.init_process_group("gloo", store=store, rank=rank, world_size=ranks, timeout=_START_TIMEOUT)
    # DDP broadcasts frozen parameters too, but wants one that is not, and sets memory aside for its gradient.
    smallest = min(network.parameters(), key=torch.numel).requires_grad_()
    DistributedDataParallel(cast(nn.Module, network))
    smallest.requires_grad_(False)
    # A rank that hung up now could fail another that is still receiving.
    store.set(f"shared {rank}", "")
    store.wait([f"shared {other}" for other in range(ranks)])
    dist.destroy_process_group()


def _claims(chunks: list[int], store: dist.Store, rank: int, ranks: int) -> Iterator[int]:
    """The first is the rank's own, or one that reads ahead could take a whole small sample."""
    turn = rank
    while turn < len(chunks):
        yield chunks[turn]
        turn = ranks + store.add("claims", 1) - 1


def _exit_with_launcher() -> None:
    """Standard input closes when the launcher ends, after which a rank would hold its GPU for nobody."""
    os.read(0, 1)
    os._exit(1)
