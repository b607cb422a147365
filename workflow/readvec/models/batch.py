from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Windows of tokens end to end, longest first, without padding. T tokens, W windows."""

    ids_T: Tensor
    positions_T: Tensor  # in its window
    offsets: Tensor  # W + 1, int32
    runs: list[tuple[int, int]]  # (windows, length) for each length; on the host, so reading it never waits

    @property
    def longest(self) -> int:
        return self.runs[0][1]
