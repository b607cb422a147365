from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Windows of tokens end to end, longest first, without padding. T tokens, W windows."""

    ids_T: Tensor
    positions_T: Tensor  # in its window
    offsets: Tensor  # W + 1, int32
    runs: list[tuple[int, int]]  # (windows, length) for each length; on the host, so reading it never waits
    wanted_W: Tensor | None = None  # one token of each window, if only its state is needed

    @property
    def longest(self) -> int:
        return self.runs[0][1]

    def wanted(self, states_TH: Tensor) -> Tensor:
        return states_TH if self.wanted_W is None else states_TH[self.wanted_W]


class Output(NamedTuple):
    """What a network makes of a batch, in float32."""

    states: Tensor  # of each token, or of the wanted ones
    scores: Tensor | None = None  # of each window, from a classifier
