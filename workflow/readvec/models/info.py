"""What is known of a model once it has been fetched. Reading this needs no torch."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Self

from readvec.common.errors import ReadvecError
from readvec.common.files import read_json, write_json
from readvec.common.settings import Settings
from readvec.models.source import KMER, checkpoint_stamp

# What a classifier's head gives: shares that add up to 1, a probability for each label, or plain numbers.
Scoring = Literal["softmax", "sigmoid", "raw"]
NO_LABEL = "no_label"  # with `sigmoid`, of a row whose scores are all under a half
_LARGE_WEIGHTS = 600_000_000


@dataclass(frozen=True)
class ModelCard:
    """What tables record of their model."""

    name: str
    revision: str | None
    weights_sha256: str  # over the weights, the config and the tokenizer
    family: str
    licence: str | None
    width: int
    layers: int
    context: int  # tokens, special ones included
    tokenizer: str  # "kmer", "hexamer", "protein" or "subword"
    window_bases: int
    decoder: bool = field(default=False, kw_only=True)
    # The name, revision and weights_sha256 of the model under an adapter, unless they share a folder.
    base: dict[str, Any] | None = field(default=None, kw_only=True, hash=False)
    # Of a classifier. The labels are in the order of its scores.
    labels: Sequence[str] = field(default_factory=list, kw_only=True, hash=False)
    scoring: Scoring | None = field(default=None, kw_only=True)

    def __str__(self) -> str:
        return f"{self.name} (weights {self.weights_sha256[:12]})" if self.name != KMER else KMER

    @property
    def is_network(self) -> bool:
        return self.family != KMER

    @property
    def possible_labels(self) -> list[str]:
        """All that a table's `label` can be. A head that predicts numbers gives none."""
        if self.scoring == "raw":
            return []
        return [*self.labels, *[NO_LABEL] * (self.scoring == "sigmoid")]

    @property
    def fewest_bases(self) -> int:
        """It has nothing to see without this many known bases in a row: a k-mer, a codon or a base."""
        return {"protein": 3, "hexamer": 6}.get(self.tokenizer, 1) if self.is_network else 4

    @property
    def licence_notice(self) -> str | None:
        if "-nc" not in (self.licence or ""):
            return None
        licence = str(self.licence).upper().replace("CC-", "CC ").replace("-4.0", " 4.0")
        return f"The weights of {self.name} are for non-commercial use only ({licence})."

    def depth(self, layer: int) -> int:
        """How many layers it takes to reach hidden state `layer`."""
        return layer % (self.layers + 1)

    def skips_first_token(self, layer: int, pooling: str) -> bool:
        """It sees nothing of the read, and before the final norm its state can outweigh all the others."""
        return self.decoder and pooling in ("mean", "max") and self.depth(layer) < self.layers

    def provenance(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(ModelCard)}


@dataclass(frozen=True)
class ModelInfo(ModelCard):
    """With what it takes to run the model on this machine."""

    folder: str | None
    stamp: str  # of its files, when they were checksummed
    bases_per_token: float
    layer_weights: int  # matrix entries in one layer
    base_folder: str | None = None

    @property
    def folders(self) -> tuple[Path, Path | None]:
        """That of a network, and that of its base."""
        return Path(str(self.folder)), Path(self.base_folder) if self.base_folder else None

    @property
    def is_large(self) -> bool:
        """Too large for each rank to keep a float32 copy on the host, or to put one on the device."""
        return self.layers * self.layer_weights > _LARGE_WEIGHTS

    def flops(self, settings: Settings, sequences: float, bases: float) -> float:
        """Two for each weight and token, and attention's two products, for sequences of equal length."""
        tokens = bases / self.bases_per_token + sequences
        attended = min(tokens / max(sequences, 1), self.context)
        strands = 2 if settings.strand == "both" else 1
        return (
            strands
            * (self.layers if self.labels else self.depth(settings.layer))
            * tokens
            * (2 * self.layer_weights + 4 * attended * self.width)
        )

    def check(self, settings: Settings) -> None:
        """Refuse settings that mean nothing for this model."""
        poolings = ("mean", "max", "last" if self.decoder else "cls") if self.is_network else ("mean",)
        problems = []
        if not -self.layers - 1 <= settings.layer <= self.layers:
            problems.append(f"'layer' is {settings.layer}, but its hidden states are 0 to {self.layers}")
        if settings.pooling not in poolings:
            problems.append(f"'pooling' is {settings.pooling}, but it takes {', '.join(poolings)}")
        if settings.strand == "both" and (self.tokenizer == "protein" or not self.is_network):
            problems.append("'strand' is both, but it reads both strands already")
        if not self.is_network and (settings.max_tokens or settings.precision not in ("auto", "fp32")):
            problems.append("'max_tokens' and 'precision' do not apply to it")
        if not self.is_network and settings.base_model:
            problems.append("'base_model' applies only to an adapter")
        if problems:
            raise ReadvecError(f"for model {self.name}, setting " + ", and setting ".join(problems))

    def check_unchanged(self) -> None:
        """A job may start days after the fetch, and must not run other weights under this record."""
        if self.folder and checkpoint_stamp(*self.folders) != self.stamp:
            raise ReadvecError(f"the files in {self.folder} have changed since this run began; run again")

    def save(self, path: Path) -> None:
        write_json(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**read_json(path))


KMER_INFO = ModelInfo(
    name=KMER,
    folder=None,
    stamp="",
    revision=None,
    weights_sha256="canonical-4-mers",
    family=KMER,
    licence=None,
    tokenizer=KMER,
    width=136,
    layers=0,
    context=0,
    window_bases=12_282,  # as for the default model, so that their windows can be compared
    bases_per_token=1.0,
    layer_weights=0,
)
