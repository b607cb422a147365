"""What every part of the check is given."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from readvec.common.settings import Settings, with_defaults


@dataclass(frozen=True)
class Bench:
    device: str
    scratch: Path  # shared by the parts
    index: int  # of this process, among the part's `count`
    count: int

    @property
    def is_gpu(self) -> bool:
        return self.device == "cuda"

    @property
    def models(self) -> list[str]:
        return ["nt-v2-50m", "nt-v2-500m"] if self.is_gpu else ["nt-v2-tiny"]

    def settings_for(self, shape: str, **chosen: Any) -> Settings:
        from benchmarks.checkpoints import SHAPES, write_checkpoint  # the supervisor does without torch

        if not (folder := self.scratch / shape).exists():
            write_checkpoint(self.scratch / f"{shape}.new", SHAPES[shape]).rename(folder)
        return with_defaults(**{"model": str(folder), "device": self.device} | chosen)
