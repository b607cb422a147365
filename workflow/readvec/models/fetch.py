"""The fetch_model step: from the `model` setting to checked files on this machine."""

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from readvec.common.errors import ReadvecError, first_line
from readvec.common.files import read_json, write_json
from readvec.common.settings import Settings
from readvec.models.info import KMER_INFO, ModelInfo
from readvec.models.source import (
    ADAPTER_FILES,
    DESCRIPTIONS,
    KMER,
    WEIGHT_PATTERNS,
    adapter_config,
    base_of,
    checkpoint_stamp,
    checksum_on_base,
    has_adapter,
    hub_source,
    is_hub_id,
    local_folder,
    weight_files,
    weights_checksum,
)

# Tokens vary in length, and this leaves room for a window with shorter ones than most.
_SUBWORD_WINDOW_SHARE = 0.95
_LONGEST_WAIT = 86_400  # seconds; the hub's client overflows on the years that some sites set to mean never

log = logging.getLogger(__name__)


class _Found(NamedTuple):
    name: str
    folder: Path
    revision: str | None


def fetch_model(
    settings: Settings,
    pins: Path | None = None,
    commit: str | None = None,
    base: dict[str, Any] | None = None,
) -> ModelInfo:
    """`pins` is a file that keeps each hub model at the commit that it first resolved to.

    `commit` and `base` are as vectors that exist already record them, and come before any other.
    """
    if settings.model == KMER:
        info = KMER_INFO
    else:
        pinned = read_json(pins) if pins and pins.exists() else {}
        model = _find(settings.model, settings.revision, commit, pinned, "model")
        info = _describe(settings, model, _find_base(settings, model.folder, base or {}, pinned))
        if pins and pinned:
            write_json(pins, pinned)
    info.check(settings)
    if info.licence_notice:
        log.warning(info.licence_notice)
    return info


def _find(
    name: str, revision: str | None, commit: str | None, pinned: dict[str, str], setting: str
) -> _Found:
    """Adds a hub model to `pinned`."""
    if folder := local_folder(name, f"setting '{setting}'"):
        return _Found(name, folder, None)
    source = hub_source(name, revision)
    folder = _download(name, commit or pinned.get(source, revision), setting)
    pinned[source] = folder.name
    return _Found(name, folder, folder.name)


def _find_base(
    settings: Settings, adapter: Path, like: dict[str, Any], pinned: dict[str, str]
) -> _Found | None:
    if not (name := base_of(adapter, settings)):
        return None
    if not settings.base_model and not (Path(name).is_dir() or is_hub_id(name)):
        raise ReadvecError(
            f"the adapter {settings.model} was trained on {name}, which is not on this machine; "
            "set base_model to that model's folder or hub id"
        )
    revision = None if settings.base_model else adapter_config(adapter).get("revision")
    base = _find(name, revision, like["revision"] if like.get("name") == name else None, pinned, "base_model")
    if has_adapter(base.folder) and base.folder != adapter:
        raise ReadvecError(f"the base {name} has an adapter of its own, and readvec merges only one")
    return base


def _download(name: str, revision: str | None, setting: str) -> Path:
    from huggingface_hub import constants, snapshot_download  # slow to import
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        for weights in WEIGHT_PATTERNS:
            patterns = [*DESCRIPTIONS, *ADAPTER_FILES, *weights]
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
            f"and set {setting}=FOLDER."
        ) from error
    with suppress(Exception):  # the card only names the licence, and an offline cache may lack it
        snapshot_download(name, revision=folder.name, allow_patterns=["README.md"])
    return folder


def _describe(settings: Settings, found: _Found, base: _Found | None) -> ModelInfo:
    from readvec.models.families import load_checkpoint  # `kmer` does without torch

    folders = found.folder, base and base.folder
    stamp = checkpoint_stamp(*folders)  # first, so that a change from here on is noticed
    model = load_checkpoint(*folders, checked=True)
    tokenizer, context = model.tokenizer, settings.max_tokens or model.context
    if context is None:
        raise ReadvecError(f"{settings.model} does not state its context; set max_tokens")
    if model.context_is_fixed and model.context and context > model.context:
        raise ReadvecError(
            f"setting 'max_tokens' is {context}, but {settings.model} has {model.context} positions"
        )
    share = _SUBWORD_WINDOW_SHARE if tokenizer.kind == "subword" else 1
    checksum, head, base_card = weights_checksum(found.folder), model.network.head, None
    if base:
        base_card = {
            "name": base.name,
            "revision": base.revision,
            "weights_sha256": weights_checksum(base.folder),
        }
        checksum = checksum_on_base(checksum, str(base_card["weights_sha256"]))
    return ModelInfo(
        name=settings.model,
        folder=str(found.folder),
        base_folder=str(base.folder) if base else None,
        stamp=stamp,
        revision=found.revision,
        weights_sha256=checksum,
        base=base_card,
        family=model.family,
        licence=_strictest(
            _licence_on_card((base or found).folder) or model.licence, _licence_on_card(found.folder)
        ),
        tokenizer=tokenizer.kind,
        decoder=model.decoder,
        labels=head.labels if head else [],
        scoring=head.scoring if head else None,
        width=model.width,
        layers=model.layers,
        context=context,
        window_bases=int(
            (context - len(tokenizer.prefix + tokenizer.suffix)) * tokenizer.bases_per_token * share
        ),
        bases_per_token=tokenizer.bases_per_token,
        layer_weights=model.network.layer_weights,
    )


def _strictest(of_weights: str | None, of_adapter: str | None) -> str | None:
    return of_adapter if "-nc" in (of_adapter or "") else of_weights


def _licence_on_card(folder: Path) -> str | None:
    card = folder / "README.md"
    found = card.is_file() and re.search(
        r"^license: *([\w.-]+)", card.read_text("utf-8", "replace"), re.MULTILINE
    )
    return found[1] if found else None
