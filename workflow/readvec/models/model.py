"""What a family makes of a checkpoint."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, Self

import torch
from torch import Tensor, nn

from readvec.models.batch import Batch
from readvec.models.steps import Steps
from readvec.models.tokenizers.base import Tokenizer


class Network(Protocol):
    """A torch module that maps a Batch to a float32 state for each token that it wants."""

    takes_steps: bool  # whether it runs the Steps that it is given, or has kernels of its own

    @property
    def layer_weights(self) -> int:
        """The matrix entries in one layer."""

    def __call__(self, batch: Batch) -> Tensor: ...

    def parameters(self) -> Iterator[nn.Parameter]: ...

    def stop_at(self, depth: int) -> None:
        """Keep only what hidden state `depth` needs."""

    def running(self, device: torch.device, dtype: torch.dtype, steps: Steps) -> Self:
        """A copy on the device, with the matrices in `dtype` and all else in float32."""


@dataclass(frozen=True)
class Model:
    family: str
    network: Network
    tokenizer: Tokenizer
    width: int
    layers: int
    context: int | None  # in tokens, where the checkpoint says
    context_is_fixed: bool  # by a table of positions
    decoder: bool = False
    licence: str | None = None  # for checkpoints without a model card
