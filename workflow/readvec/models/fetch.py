"""The fetch_model step: from the `model` setting to checked files on this machine."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from readvec.common.errors import ReadvecError, first_line
from readvec.common.files import read_json, write_json
from readvec.common.settings import Settings
from readvec.models.info import KMER_INFO, ModelInfo
from readvec.models.source import (
    DESCRIPTIONS,
    KMER,
    WEIGHT_PATTERNS,
    checkpoint_stamp,
    local_folder,
    source_identity,
    weight_files,
    weights_checksum,
)

# Tokens vary in length, and this leaves room for a window with shorter ones than most.
_SUBWORD_WINDOW_SHARE = 0.95

log = logging.getLogger(__name__)


def fetch_model(settings: Settings, pins: Path | None = None, commit: str | None = None) -> ModelInfo:
    """`pins` is a file that keeps each hub model at the commit that it first resolved to.

    `commit` is that of vectors that exist already, and comes before any other.
    """
    if settings.model == KMER:
        info = KMER_INFO
    elif folder := local_folder(settings.model):
        info = _describe(settings, folder, None)
    else:
        pinned = read_json(pins) if pins and pins.exists() else {}
        source = source_identity(settings)
        folder = _download(settings.model, commit or pinned.get(source, settings.revision))
        info = _describe(settings, folder, revision=folder.name)
        if pins:
            write_json(pins, pinned | {source: info.revision})
    info.check(settings)
    if info.licence_notice:
        log.warning(info.licence_notice)
    return info


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download  # slow to import
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError

    try:
        for weights in WEIGHT_PATTERNS:
            patterns = [*DESCRIPTIONS, *weights]
            folder = Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
            if weight_files(folder):
                break
    except Exception as error:  # the hub client lets its HTTP library's errors through
        if isinstance(error, RevisionNotFoundError):
            why = f"it has no revision {revision}"
        elif isinstance(error, GatedRepoError):
            why = f"it is gated. Accept its terms at https://huggingface.co/{name}, and run hf auth login"
        elif isinstance(error, RepositoryNotFoundError):
            why = "there is no such folder, and no such model on the hub, or it needs a login (hf auth login)"
        else:
            why = first_line(error.__cause__ or error)
        raise ReadvecError(
            f"cannot download the model {name}: {why}\n"
            f"To use a copy, run `hf download {name} --local-dir FOLDER` where the hub is in reach, "
            "and set model=FOLDER."
        ) from error
    with suppress(Exception):  # the card only names the licence, and an offline cache may lack it
        snapshot_download(name, revision=folder.name, allow_patterns=["README.md"])
    return folder


def _describe(settings: Settings, folder: Path, revision: str | None) -> ModelInfo:
    from readvec.models.families import load_checkpoint  # `kmer` does without torch

    stamp = checkpoint_stamp(folder)  # first, so that a change from here on is noticed
    model = load_checkpoint(folder)
    tokenizer, context = model.tokenizer, settings.max_tokens or model.context
    if context is None:
        raise ReadvecError(f"{settings.model} does not state its context; set max_tokens")
    if model.context_is_fixed and model.context and context > model.context:
        raise ReadvecError(
            f"setting 'max_tokens' is {context}, but {settings.model} has {model.context} positions"
        )
    share = _SUBWORD_WINDOW_SHARE if tokenizer.kind == "subword" else 1
    return ModelInfo(
        name=settings.model,
        folder=str(folder),
        stamp=stamp,
        revision=revision,
        weights_sha256=weights_checksum(folder),
        family=model.family,
        licence=_licence_on_card(folder) or model.licence,
        tokenizer=tokenizer.kind,
        decoder=model.decoder,
        width=model.width,
        layers=model.layers,
        context=context,
        window_bases=int(
            (context - len(tokenizer.prefix + tokenizer.suffix)) * tokenizer.bases_per_token * share
        ),
        bases_per_token=tokenizer.bases_per_token,
        layer_weights=model.network.layer_weights,
    )


def _licence_on_card(folder: Path) -> str | None:
    card = folder / "README.md"
    found = card.is_file() and re.search(
        r"^license: *([\w.-]+)", card.read_text("utf-8", "replace"), re.MULTILINE
    )
    return found[1] if found else None
