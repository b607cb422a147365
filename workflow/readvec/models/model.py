from dataclasses import dataclass
from typing import TYPE_CHECKING

from readvec.models.encoder import Encoder
from readvec.models.tokenizers.base import Tokenizer

if TYPE_CHECKING:
    from readvec.models.stock import StockNetwork


@dataclass(frozen=True)
class Model:
    """What a family makes of a checkpoint. The network maps a Batch to a float32 state for each token."""

    family: str
    network: "Encoder | StockNetwork"
    tokenizer: Tokenizer
    width: int
    layers: int
    context: int | None  # in tokens, where the checkpoint says
    context_is_fixed: bool  # by a table of positions
    decoder: bool = False
    licence: str | None = None  # for checkpoints without a model card
