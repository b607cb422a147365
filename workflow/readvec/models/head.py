"""A classifier's head: from the last hidden state of one token to a score for each label.

Shapes: T tokens in a batch, W windows, H width, C labels.
"""

import re

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from readvec.common.errors import ReadvecError
from readvec.models.batch import Batch
from readvec.models.checkpoint import Checkpoint
from readvec.models.info import NO_LABEL, Scoring
from readvec.models.weights import Linear

_SCORINGS: dict[str, Scoring] = {
    "single_label_classification": "softmax",
    "multi_label_classification": "sigmoid",
    "regression": "raw",
}


class Head(nn.Module):
    """An encoder's reads the first token, through `dense` and tanh. A decoder's reads the last one."""

    def __init__(self, checkpoint: Checkpoint, out: str, dense: str | None = None) -> None:
        """`out` and `dense` name its layers in the checkpoint."""
        super().__init__()
        count, width = checkpoint.shapes[f"{out}.weight"][0], checkpoint.setting("hidden_size")
        self.dense = Linear(*checkpoint.take_layer(dense, width, width)) if dense else None
        self.out = Linear(*checkpoint.take_layer(out, count, width, bias=bool(dense)))
        self.padding_id = checkpoint.config.get("pad_token_id")
        self.scoring = _scoring(checkpoint, count)
        self.labels = _labels(checkpoint, count)

    def forward(self, x_TH: Tensor, batch: Batch) -> Tensor:
        if self.dense:
            x_WH = F.linear(x_TH[batch.offsets[:-1]], self.dense.weight, self.dense.bias).tanh()
        else:
            x_WH = x_TH[self._last_tokens(batch)]
        logits_WC = F.linear(x_WH, self.out.weight, self.out.bias)
        if self.scoring == "raw":
            return logits_WC
        return logits_WC.softmax(dim=1) if self.scoring == "softmax" else logits_WC.sigmoid()

    def _last_tokens(self, batch: Batch) -> Tensor:
        """Where the end token serves as padding too, training used the one before it."""
        lasts_W = batch.offsets[1:] - 1
        if self.padding_id is None:
            return lasts_W
        places_T = torch.arange(len(batch.ids_T), device=lasts_W.device)
        counts_T = (batch.ids_T != self.padding_id) | (batch.positions_T == 0)
        return (places_T * counts_T).cummax(dim=0).values[lasts_W]


def head_of(checkpoint: Checkpoint, out: str, dense: str | None = None) -> Head | None:
    """By the tensors alone, since a config may name a classifier that is not there, or the reverse."""
    return Head(checkpoint, out, dense) if f"{out}.weight" in checkpoint.shapes else None


def _scoring(checkpoint: Checkpoint, count: int) -> Scoring:
    problem = checkpoint.config.get("problem_type")
    if problem not in _SCORINGS and (problem or count == 1):
        raise ReadvecError(
            f"{checkpoint.folder} does not say whether its head gives probabilities or predicts a number. "
            f'In {checkpoint.folder / "config.json"}, set "problem_type" to one of {", ".join(_SCORINGS)}.'
        )
    scoring = _SCORINGS.get(str(problem), "softmax")
    return "sigmoid" if scoring == "softmax" and count == 1 else scoring


def _labels(checkpoint: Checkpoint, count: int) -> list[str]:
    names = {key: str(name) for key, name in (checkpoint.config.get("id2label") or {}).items()}
    if all(re.fullmatch(f"LABEL_{key}", name) for key, name in names.items()):
        return [f"LABEL_{index}" for index in range(count)]
    labels = [names.get(str(index), "") for index in range(count)]
    if len(names) != count or len(set(labels) - {"", NO_LABEL}) != count:
        raise ReadvecError(
            f'the head of {checkpoint.folder} has {count} outputs, so "id2label" in its config.json must '
            f"give each number from 0 to {count - 1} a name of its own, other than {NO_LABEL}"
        )
    return labels
