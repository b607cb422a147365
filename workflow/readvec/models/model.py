"""What a family makes of a checkpoint."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import nn

from readvec.models.batch import Batch, Output
from readvec.models.head import Head
from readvec.models.steps import Steps
from readvec.models.tokenizers.base import Tokenizer

Running = Callable[[Batch], Output]


class Network(Protocol):
    """A torch module with a model's weights, on the host."""

    takes_steps: bool  # whether it runs the Steps that it is given, or has kernels of its own
    head: Head | None

    @property
    def layer_weights(self) -> int:
        """The matrix entries in one layer."""

    def parameters(self) -> Iterator[nn.Parameter]: ...

    def stop_at(self, depth: int) -> None:
        """Give hidden state `depth`, and keep only what that and the head need."""

    def hold(self) -> None:
        """Keep the layers in this process's memory, instead of reading them whenever they are needed."""

    def running(
        self, device: torch.device, dtype: torch.dtype, steps: Steps, streamed: bool = False
    ) -> Running:
        """With the matrices in `dtype` and all else in float32. `streamed` may trade speed for memory."""


@dataclass(frozen=True)
class Model:
    family: str
    network: Network
    tokenizer: Tokenizer
    width: int
    layers: int
    context: int | None  # in tokens, where the checkpoint says
    context_is_fixed: bool = False  # by a table of positions
    decoder: bool = False
    licence: str | None = None  # for checkpoints without a model card
