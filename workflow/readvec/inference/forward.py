"""The device's share of the work on a chunk. Nothing here waits for the device."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from readvec.common.errors import ReadvecError
from readvec.inference.devices import true_float32
from readvec.inference.plan import Plan
from readvec.models.batch import Batch

# CUDA's attention kernels fail above 65,535 sequences a call.
_MAX_WINDOWS = 1 << 15
# cuDNN is left out: it plans anew for every shape.
_ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass
class Forward:
    network: Callable[[Batch], Tensor]
    device: torch.device
    pooling: str
    batch_tokens: int  # shrinks when memory runs out

    @torch.inference_mode()
    def __call__(self, plan: Plan, advance: Callable[[float], None] = lambda rows: None) -> Tensor:
        """A float32 vector for each row. `advance` hears how many rows each batch amounts to."""
        with true_float32(self.device), sdpa_kernel(_ATTENTION_BACKENDS):
            vectors = self._windows(plan, advance)[self._upload(plan.places)]
        if len(plan.places) > plan.sequences:
            vectors = self._join_windows(vectors, plan)
        rows = self._upload(plan.rows)
        return vectors[rows[0]] if len(rows) == 1 else (vectors[rows[0]] + vectors[rows[1]]) / 2

    def _windows(self, plan: Plan, advance: Callable[[float], None]) -> Tensor:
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
        return torch.cat(pooled)

    def _pooled(self, batch: Batch) -> Tensor:
        if self.pooling == "cls":
            return self.network(replace(batch, wanted_W=batch.offsets[:-1]))
        if self.pooling == "last":
            return self.network(replace(batch, wanted_W=batch.offsets[1:] - 1))
        return _reduce(self.network(batch), batch.offsets, self.pooling)

    def _join_windows(self, vectors: Tensor, plan: Plan) -> Tensor:
        """Each window counts by its tokens, which makes a mean the mean over all of them."""
        offsets = self._upload(plan.window_offsets)
        if self.pooling == "max":
            return _reduce(vectors, offsets, "max")
        tokens = np.diff(plan.offsets)[plan.places]
        totals = np.repeat(np.add.reduceat(tokens, plan.window_offsets[:-1]), np.diff(plan.window_offsets))
        shares = self._upload((tokens / totals).astype(np.float32))
        return _reduce(vectors * shares[:, None], offsets, "sum")

    def _upload(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        return (tensor.pin_memory() if self.device.type == "cuda" else tensor).to(
            self.device, non_blocking=True
        )


def _reduce(rows: Tensor, offsets: Tensor, how: str) -> Tensor:
    """The sum, mean or maximum of the rows between each two offsets, in one kernel and in a fixed order."""
    each = torch.arange(len(rows), dtype=offsets.dtype, device=rows.device)
    reduced = F.embedding_bag(each, rows, offsets[:-1], mode=how)
    # A maximum can pass over NaN, which must show.
    return reduced + 0 * _reduce(rows, offsets, "sum") if how == "max" else reduced
