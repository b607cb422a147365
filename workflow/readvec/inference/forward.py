"""The device's share of the work on a chunk. Nothing here waits for the device."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from readvec.common.errors import ReadvecError
from readvec.inference.devices import true_float32
from readvec.inference.plan import Plan
from readvec.models.batch import Batch
from readvec.models.model import Running

# CUDA's attention kernels fail above 65,535 sequences a call.
_MAX_WINDOWS = 1 << 15
# cuDNN is left out: it plans anew for every shape.
_ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Pooled(NamedTuple):
    """In float32. Without a classifier, the scores have no columns."""

    vectors: Tensor
    scores: Tensor

    def on_host(self) -> tuple[np.ndarray, np.ndarray]:
        """This does wait for the device."""
        return self.vectors.cpu().numpy(), self.scores.cpu().numpy()


@dataclass
class Forward:
    network: Running
    device: torch.device
    pooling: str
    batch_tokens: int  # shrinks when memory runs out
    skips_first: bool = False  # a mean or maximum leaves out each window's first token

    @torch.inference_mode()
    def __call__(self, plan: Plan, advance: Callable[[float], None] = lambda rows: None) -> Pooled:
        """For each row. `advance` hears the rows of each batch."""
        with true_float32(self.device), sdpa_kernel(_ATTENTION_BACKENDS):
            vectors, scores = map(torch.cat, zip(*self._windows(plan, advance), strict=True))
        vectors = self._rows(vectors, self.pooling, plan, self.skips_first)
        return Pooled(vectors, self._rows(scores, "mean", plan) if scores.shape[1] else vectors[:, :0])

    def _rows(self, of_windows: Tensor, pooling: str, plan: Plan, skipped: int = 0) -> Tensor:
        values = of_windows[self._upload(plan.places)]
        if len(plan.places) > plan.sequences:
            values = self._join_windows(values, pooling, plan, skipped)
        rows = self._upload(plan.rows)
        return values[rows[0]] if len(rows) == 1 else (values[rows[0]] + values[rows[1]]) / 2

    def _windows(self, plan: Plan, advance: Callable[[float], None]) -> list[Pooled]:
        ids, positions, offsets = map(self._upload, (plan.ids, plan.positions, plan.offsets.astype(np.int32)))
        lengths = np.diff(plan.offsets)
        pooled, first = [], 0
        while first < len(lengths):
            last = min(len(lengths), first + min(_MAX_WINDOWS, max(1, self.batch_tokens // lengths[first])))
            start, stop = plan.offsets[[first, last]].tolist()
            sizes, counts = np.unique(lengths[first:last], return_counts=True)
            runs = list(zip(counts[::-1].tolist(), sizes[::-1].tolist(), strict=True))
            batch = Batch(ids[start:stop], positions[start:stop], offsets[first : last + 1] - start, runs)
            try:
                pooled.append(self._pooled(batch))
            except torch.OutOfMemoryError as error:
                if last - first == 1:
                    raise ReadvecError(
                        f"one window of {stop - start} tokens does not fit in memory; lower max_tokens"
                    ) from error
                self.batch_tokens = (stop - start) // 2
                continue
            advance(plan.rows.shape[1] * (stop - start) / len(ids))
            first = last
        return pooled

    def _pooled(self, batch: Batch) -> Pooled:
        if self.pooling in ("cls", "last"):
            wanted_W = batch.offsets[:-1] if self.pooling == "cls" else batch.offsets[1:] - 1
            vectors, scores = self.network(replace(batch, wanted_W=wanted_W))
        else:
            states, scores = self.network(batch)
            # A window of one token keeps it.
            skipped_T = batch.positions_T.roll(-1) == 1 if self.skips_first and batch.longest > 1 else None
            vectors = _reduce(states, batch.offsets, self.pooling, skipped_T)
        return Pooled(vectors, vectors[:, :0] if scores is None else scores)

    def _join_windows(self, vectors: Tensor, pooling: str, plan: Plan, skipped: int) -> Tensor:
        """Each window counts by its tokens, which makes a mean the mean over all of them."""
        offsets = self._upload(plan.window_offsets)
        if pooling == "max":
            return _reduce(vectors, offsets, "max")
        tokens = np.maximum(1, np.diff(plan.offsets)[plan.places] - skipped)
        totals = np.repeat(np.add.reduceat(tokens, plan.window_offsets[:-1]), np.diff(plan.window_offsets))
        shares = self._upload((tokens / totals).astype(np.float32))
        return _reduce(vectors * shares[:, None], offsets, "sum")

    def _upload(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        return (tensor.pin_memory() if self.device.type == "cuda" else tensor).to(
            self.device, non_blocking=True
        )


def _reduce(rows: Tensor, offsets: Tensor, how: str, skipped: Tensor | None = None) -> Tensor:
    """The sum, mean or maximum of the rows between each two offsets, in one kernel and in a fixed order.

    If any rows are `skipped`, the very first must be among them.
    """
    each = torch.arange(len(rows), dtype=offsets.dtype, device=rows.device)
    if skipped is None:
        reduced = F.embedding_bag(each, rows, offsets[:-1], mode=how)
    else:
        reduced = F.embedding_bag(each.masked_fill(skipped, 0), rows, offsets[:-1], mode=how, padding_idx=0)
    # A maximum can pass over NaN, which must show.
    return reduced + 0 * _reduce(rows, offsets, "sum") if how == "max" else reduced
