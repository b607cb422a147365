"""`readvec check-model`."""

import argparse
import copy

from readvec.common.errors import ReadvecError, some_of
from readvec.common.settings import settings_among, with_defaults
from readvec.inference.loading import make_embedder
from readvec.inference.plan import make_plan
from readvec.inference.timing import timed_run
from readvec.models.fetch import fetch_model
from readvec.models.info import ModelInfo
from readvec.models.published import TOLERANCE, Published, published_like
from readvec.reads.bases import normalise, random_sequences


def main(arguments: argparse.Namespace) -> None:
    settings = settings_among(vars(arguments))
    model = fetch_model(settings)
    _show("model", model.name + (f", revision {model.revision}" if model.revision else ""))
    if model.base:
        _show(
            "adapter on", model.base["name"] + (f", revision {at}" if (at := model.base["revision"]) else "")
        )
    _show("recognised as", model.family + (", a decoder" if model.decoder else ""))
    _show("width", f"{model.width} values" + (f", {model.layers} layers" if model.is_network else ""))
    if model.is_network:
        _show("tokenizer", f"{model.tokenizer}, {model.bases_per_token:g} bases a token")
        _show("context", f"{model.context:,} tokens; windows of {model.window_bases:,} bases")
        if model.labels:
            _show("head", f"{model.scoring} scores for {some_of(model.labels)}")
        _show("licence", model.licence or "not stated")

    embedder = make_embedder(model, settings)
    reads, seconds = timed_run(embedder, random_sequences([150] * 200_000), seconds=2)
    method = embedder.method
    _show("runs on", f"{method.device}, in {method.precision}, with {method.kernels} kernels")
    _show("drift and bias", f"{method.drift:.2g} and {method.bias:.2g}")
    _show("speed", f"{len(reads) / seconds:,.0f} reads/s on distinct 150-base reads")
    del embedder
    for published in published_like(model):
        if not (difference := difference_from(published, model, settings.device)):
            _show("published output", f"matches that of {published.name} for {published.sequence}")
        elif model.name == published.name:
            raise ReadvecError(f"this is not the published output: {difference}")
        else:
            _show(
                "published output",
                f"is not that of {published.name}, so these are other weights: {difference}",
            )


def difference_from(published: Published, model: ModelInfo, device: str) -> str | None:
    from readvec.inference.arithmetic import REFERENCE  # `kmer` does without torch
    from readvec.inference.devices import choose_device
    from readvec.inference.network_embedder import NetworkEmbedder

    embedder = NetworkEmbedder(model, with_defaults(device=device), choose_device(device))
    tokenizer = copy.copy(embedder.tokenizer)
    tokenizer.prefix = tokenizer.prefix * published.start_tokens
    plan = make_plan(normalise([published.sequence]), tokenizer, model.context, both_strands=False)
    if published.ids and plan.ids.tolist() != list(published.ids):
        return f"the tokens are {plan.ids.tolist()}, and should be {list(published.ids)}"
    if not published.first_values:
        return None
    vectors, _ = embedder.forward_in(REFERENCE, streamed=True)(plan).on_host()
    error = published.error_of(vectors[0])
    return None if error <= TOLERANCE else f"the vector differs by {error:.2g}"


def _show(label: str, value: str) -> None:
    print(f"{label:<17} {value}", flush=True)
