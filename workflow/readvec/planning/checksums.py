"""The checksums of users' files, each worked out at most once."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from readvec.common.files import checksum, stamp

# Not in the outdir, which a dry run leaves as it is. Losing this costs only the time to read files again.
CACHE = Path(".snakemake/readvec-checksums.txt")
_WORTH_A_WORD = 1 << 28  # bytes

log = logging.getLogger(__name__)


class Checksums:
    def __init__(self, cache: Path | None = CACHE) -> None:
        self._cache = cache
        text = cache.read_text() if cache and cache.exists() else ""
        self.by_stamp: dict[str, str] = dict(re.findall(r"(\w{16}) (\w{64})\n", text))

    def of(self, path: Path) -> str:
        key = stamp(path)
        if key not in self.by_stamp:
            if path.stat().st_size > _WORTH_A_WORD:
                log.warning("Reading %s once, to see whether it has changed.", path)
            self.by_stamp[key] = checksum(path)
            if self._cache:
                with suppress(OSError), self._cache.open("a") as file:
                    file.write(f"{key} {self.by_stamp[key]}\n")
        return self.by_stamp[key]
