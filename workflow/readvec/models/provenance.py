"""What a file of vectors records of their making, and which vectors may be combined."""

from typing import Any

from readvec.common.files import digest
from readvec.common.settings import Settings
from readvec.models.info import ModelCard

FORMAT_VERSION = 2

Provenance = dict[str, Any]


def vector_version_now(model: ModelCard, settings: Settings) -> int:
    """Raise it with any change to the code that alters vectors by more than their rounding.

    Raise it only for the vectors that change, since no study can go on across versions.
    """
    is_translated = model.tokenizer == "protein" and model.family != "ESM-2"  # in version 1, they got bases
    return 2 if is_translated or model.skips_first_token(settings.layer, settings.pooling) else 1


def vector_provenance(model: ModelCard, settings: Settings) -> Provenance:
    """The part that every kind of file carries."""
    return {
        "format_version": FORMAT_VERSION,
        "vector_version": vector_version_now(model, settings),
        "model": model.provenance(),
        "settings": settings.shaping_a_table(),
    }


def shared_part(provenance: Provenance) -> Provenance:
    """From a table's provenance, that of a file which is made from its vectors."""
    return {
        "format_version": FORMAT_VERSION,
        "vector_version": vector_version(provenance),
        "model": provenance["model"],
        "settings": provenance["settings"],
    }


def table_id(provenance: Provenance) -> str:
    """By which everything derived from a table names it. It holds when the sample is renamed."""
    return digest(provenance)


def vector_version(provenance: Provenance) -> int:
    return provenance.get("vector_version", 1)  # format 1 knew no other


def differences(ours: Provenance, theirs: Provenance) -> list[str]:
    """Why two sets of vectors may not be combined; empty if they may. Rounding does not count."""
    a, b = _vector_space(ours), _vector_space(theirs)
    if a["weights"] != b["weights"]:
        return [f"model is {ModelCard(**ours['model'])} against {ModelCard(**theirs['model'])}"]
    return [f"{name} is {a[name]} against {b[name]}" for name in a if a[name] != b[name]]


def _vector_space(provenance: Provenance) -> dict[str, Any]:
    model, settings = ModelCard(**provenance["model"]), provenance["settings"]
    return {
        "weights": model.weights_sha256,
        "vector_version": vector_version(provenance),
        "max_tokens": model.context,
        "layer": model.depth(settings["layer"]),
        **{name: settings[name] for name in ("unit", "pooling", "strand")},
    }
