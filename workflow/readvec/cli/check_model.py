"""`readvec check-model`."""

import argparse

from readvec.common.errors import ReadvecError
from readvec.common.settings import settings_among, with_defaults
from readvec.inference.loading import make_embedder
from readvec.inference.timing import timed_run
from readvec.models.fetch import fetch_model
from readvec.models.info import ModelInfo
from readvec.models.published import SEQUENCE, TOLERANCE, Published, published_like
from readvec.reads.bases import random_sequences


def main(arguments: argparse.Namespace) -> None:
    settings = settings_among(vars(arguments))
    model = fetch_model(settings)
    _show("model", model.name + (f", revision {model.revision}" if model.revision else ""))
    _show("recognised as", model.family + (", a decoder" if model.decoder else ""))
    _show("width", f"{model.width} values" + (f", {model.layers} layers" if model.is_network else ""))
    if model.is_network:
        _show("tokenizer", f"{model.tokenizer}, {model.bases_per_token:g} bases a token")
        _show("context", f"{model.context:,} tokens; windows of {model.window_bases:,} bases")
        _show("licence", model.licence or "not stated")

    embedder = make_embedder(model, settings)
    reads, seconds = timed_run(embedder, random_sequences([150] * 200_000), seconds=2)
    method = embedder.method
    _show("runs on", f"{method.device}, in {method.precision}, with {method.kernels} kernels")
    _show("drift and bias", f"{method.drift:.2g} and {method.bias:.2g}")
    _show("speed", f"{len(reads) / seconds:,.0f} reads/s on distinct 150-base reads")
    if published := published_like(model):
        del embedder
        _compare(model, published, settings.device)


def _compare(model: ModelInfo, published: Published, device: str) -> None:
    settings = with_defaults(precision="fp32", output_dtype="float32", device=device)
    error = published.error_of(make_embedder(model, settings).embed([SEQUENCE])[0])
    if error <= TOLERANCE:
        _show("published output", f"matches that of {published.name}, within {error:.1g}")
    elif model.name == published.name:
        raise ReadvecError(f"the output differs from the published one by {error:.2g}")
    else:
        _show(
            "published output",
            f"differs by {error:.2g} from that of {published.name}, so these are other weights",
        )


def _show(label: str, value: str) -> None:
    print(f"{label:<17} {value}", flush=True)
