"""The shapes of the models in docs/models.md, for estimates without their weights.

In catalogue.tsv, `kv_width` is that of all key heads together, and a `gated` feed-forward block has three
matrices instead of two. A byte-pair tokenizer's `bases_per_token` is assumed from its vocabulary's size.
"""

import csv
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from readvec.common.settings import Settings
from readvec.models.info import KMER_INFO, ModelInfo


def _model(row: Mapping[str, str]) -> ModelInfo:
    width, context, bases_per_token = int(row["width"]), int(row["context"]), float(row["bases_per_token"])
    attention = 2 * width * (width + int(row["kv_width"]))
    feed_forward = (3 if row["gated"] == "yes" else 2) * width * int(row["feed_forward"])
    return ModelInfo(
        name=row["name"],
        folder=None,
        stamp="",
        revision=None,
        weights_sha256="",
        family="",
        licence=row["licence"],
        tokenizer=row["tokenizer"],
        decoder=row["decoder"] == "yes",
        width=width,
        layers=int(row["layers"]),
        context=context,
        window_bases=int((context - int(row["special_tokens"])) * bases_per_token),
        bases_per_token=bases_per_token,
        layer_weights=attention + feed_forward,
    )


_ROWS = csv.DictReader(Path(__file__).with_suffix(".tsv").read_text().splitlines(), delimiter="\t")
CATALOGUE = {model.name: model for model in (KMER_INFO, *map(_model, _ROWS))}


def catalogued(settings: Settings) -> ModelInfo | None:
    """The model as these settings would run it."""
    if not (model := CATALOGUE.get(settings.model)):
        return None
    model.check(settings)
    if tokens := settings.max_tokens:
        return replace(
            model, context=tokens, window_bases=max(1, model.window_bases * tokens // model.context)
        )
    return model
