"""Whether stored vectors came from a sample's reads, and from the model and settings at hand."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from readvec.common.errors import ReadvecError, some_of
from readvec.common.files import is_readable
from readvec.common.settings import Settings
from readvec.models.info import ModelCard
from readvec.models.provenance import FORMAT_VERSION, Provenance, vector_version, vector_version_now
from readvec.models.source import source_identity
from readvec.planning.checksums import Checksums
from readvec.samples.sample import Sample

# What readvec did before it had these settings.
_BEFORE_CLEANING = {"trim": False, "crop": None, "host": None}


class OtherVectors(ReadvecError):
    """Going on would replace vectors that were made another way, or mix with them."""


class File(NamedTuple):
    """One of a sample's files, as it is now."""

    path: Path
    role: str
    size: int | None  # None if it is gone


def files_of(sample: Sample) -> list[File]:
    return [
        File(path, role, path.stat().st_size if is_readable(path) else None)
        for path, role in zip(sample.files, sample.roles, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class Origin:
    """What a table or a folder of parts was made from."""

    label: str  # for messages
    record: dict[str, Any]  # a stats file, or the ORIGIN of parts

    @property
    def provenance(self) -> Provenance:
        return self.record["provenance"]

    @property
    def inputs(self) -> list[dict[str, Any]]:
        """The provenance's, each with where it was last seen, and its stamp then."""
        made_from = self.provenance["inputs"]
        seen = self.record.get("files") or [{"at": entry["path"]} for entry in made_from]
        return [entry | last for entry, last in zip(made_from, seen, strict=True)]

    def came_from(self, files: list[File], checksums: Checksums, by_name: bool = False) -> bool:
        """Files that are there count by their content, and those that are gone by their path or name."""
        left, present = deque(self.inputs), []
        for file in files:
            if not left or left[0].get("role", file.role) != file.role:
                return False
            if file.size is None:
                if not _take_gone(left, file.path, by_name):
                    return False
            elif file.size == left[0]["bytes"]:
                present.append((file.path, left.popleft()))
            else:
                return False
        checksums.by_stamp |= {entry["stamp"]: entry["sha256"] for _, entry in present if "stamp" in entry}
        return not left and all(checksums.of(path) == entry["sha256"] for path, entry in present)


def _take_gone(left: deque[dict[str, Any]], path: Path, by_name: bool) -> bool:
    """Take off the inputs that lay at `path`: one file, or the files of a folder."""
    entry = left[0]
    last = Path(entry["at"]).absolute()
    places = [last, Path(entry["path"])]
    # While the file is still where it was, a path that leads nowhere is a mistake. Format 1 cannot tell
    # that from a copy of the project.
    by_name = by_name and not ("stamp" in entry and last.exists())
    if path in places or (by_name and path.name == last.name):
        left.popleft()
        return True
    if path in [place.parent for place in places] or (by_name and path.name == last.parent.name):
        while left and Path(left[0]["at"]).absolute().parent == last.parent:
            left.popleft()
        return True
    return False


def refuse_placeholders(
    sample: Sample, earlier: list[dict[str, Any]], is_empty: Callable[[Path], bool]
) -> None:
    """`earlier` is the inputs of vectors that the sample's new ones would replace."""
    known = {(Path(entry["at"]).name, entry["bytes"]) for entry in earlier}
    if all(entry.get("reads", entry["bytes"]) == 0 for entry in earlier):
        return
    for file in sample.files:
        if (file.name, file.stat().st_size) not in known and is_empty(file):
            raise ReadvecError(
                f"{file} is empty, and would replace the vectors that sample {sample.name} has.\n"
                "If it is a placeholder for an archived file, delete it: a finished sample needs no reads. "
                "If the sample really is empty, give it another name."
            )


class Method:
    """The model and settings of a run, for comparing with what stored vectors were made with."""

    def __init__(self, settings: Settings, weights: str | None, pins: Mapping[str, str]) -> None:
        """`weights` is their checksum. Where it is not known, a hub model counts by its name and commit."""
        self._settings, self._weights, self._pins = settings, weights, pins

    def refuse_others(self, origins: Iterable[Origin], will_embed: bool, where: Path, ways_on: str) -> None:
        labels_by_difference, hint = defaultdict(list), ""
        for origin in origins:
            if self._settings.trim and "trim" not in origin.provenance["settings"]:
                hint = "\nThey were made before readvec trimmed reads. To go on with them, set trim: false."
            if (version := origin.provenance["format_version"]) > FORMAT_VERSION:
                raise OtherVectors(f"{where} has format version {version}; upgrade readvec to work in it")
            for difference in self.differences(origin.provenance, will_embed):
                labels_by_difference[difference].append(origin.label)
        if labels_by_difference:
            listed = "".join(
                f"\n  {text} ({some_of(labels)})" for text, labels in labels_by_difference.items()
            )
            raise OtherVectors(f"{where} holds vectors that were made another way:{listed}{hint}\n{ways_on}")

    def model_difference(self, model: ModelCard) -> str | None:
        settings = self._settings
        if self._weights:
            ours = replace(model, name=settings.model, weights_sha256=self._weights)
            return None if self._weights == model.weights_sha256 else f"model is {ours}, but was {model}"
        if settings.model != model.name:
            return f"model is {settings.model}, but was {model.name}"
        if model.base and settings.base_model not in (None, model.base["name"]):
            return f"base_model is {settings.base_model}, but was {model.base['name']}"
        if model.revision is None:
            return None
        if pinned := self._pins.get(source_identity(settings)):
            is_same = pinned == model.revision
        elif settings.revision:
            is_same = model.revision.startswith(settings.revision)
        else:
            is_same = model.revision not in self._pins.values()
        return None if is_same else f"revision is {settings.revision or 'main'}, but was {model.revision}"

    def differences(self, made: Provenance, will_embed: bool) -> list[str]:
        ours, theirs = self._settings.shaping_a_table(), _BEFORE_CLEANING | made["settings"]
        if ours["host"] and theirs["host"] and not self._settings.host_id:
            del ours["host"]  # finished samples no longer need the database
        model = ModelCard(**made["model"])
        found = [self.model_difference(model)]
        found += [
            f"{name} is {_typed(ours[name])}, but was {_typed(theirs[name])}"
            for name in ours
            if name in theirs and ours[name] != theirs[name]
        ]
        now, then = vector_version_now(model, self._settings), vector_version(made)
        if will_embed and now != then and not any(found):
            found.append(f"this readvec makes vectors of version {now}, but these are {then}")
        return list(filter(None, found))


def _typed(value: Any) -> str:
    return json.dumps(value).strip('"')
