"""A file's decompressed bytes, with what is wrong with them, if anything."""

import bz2
import hashlib
import io
import lzma
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from xopen import xopen

from readvec.common.threads import ahead

_BLOCK_BYTES = 1 << 22
# SAM specification 4.1: the header of every BGZF block, and the empty block that ends a file.
_BGZF_FLAGS, _BGZF_FIELD = b"\x1f\x8b\x08\x04", b"BC\x02\x00"
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


class Stream(io.RawIOBase):
    """Decompresses in a thread of its own, whatever the file is called, and hashes the file on the way.

    Parsers hold a whole record, so `allowance` bytes without a renewal raise OverflowError.
    With `limit`, the file counts as truncated after that many of its own bytes.
    """

    def __init__(self, path: Path, allowance: int, limit: int | None = None) -> None:
        self._path, self._limit = path, limit
        self._allowance = self._allowed = allowance
        self._blocks = ahead(self._checked_blocks(), 2)
        self._block = memoryview(b"")
        self.sha256 = ""  # known at the end
        # Damage ends the stream and is noted here. Raising it would lose what the parser has buffered.
        self.damage: str | None = None

    def renew_allowance(self) -> None:
        self._allowed = self._allowance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._block:
            self._block = memoryview(next(self._blocks, b""))
        count = min(len(buffer), len(self._block))
        buffer[:count], self._block = self._block[:count], self._block[count:]
        self._allowed -= count
        if self._allowed < 0:
            raise OverflowError
        return count

    def close(self) -> None:
        self._blocks.close()
        super().close()

    def _checked_blocks(self) -> Iterator[bytes]:
        delivered = 0
        try:
            try:
                for block in self._decompress(0, _BLOCK_BYTES):
                    delivered += len(block)
                    yield block
            except Exception:
                # A codec drops the block in which it fails. Small ones take the parser to the very record.
                yield from self._decompress(delivered, 256)
            if _lacks_bgzf_end(self._path):
                raise EOFError("its bgzip end block is missing")
        except EOFError as error:
            self.damage = f"the file is truncated ({error})"
        except Exception as error:  # each codec has error classes of its own
            self.damage = f"the file is damaged ({error})"

    def _decompress(self, skip: int, size: int) -> Iterator[bytes]:
        with (
            self._path.open("rb") as file,
            io.BufferedReader(raw := _HashedFile(file, self._limit), _BLOCK_BYTES // 8) as nameless,
            xopen(nameless, "rb", threads=0) as content,
        ):
            is_lax = isinstance(content, bz2.BZ2File | lzma.LZMAFile)
            read = (
                _AllStreams(nameless, type(content)) if is_lax else cast(io.BufferedIOBase, content)
            ).read1
            while skip and (skipped := read(min(skip, _BLOCK_BYTES))):
                skip -= len(skipped)
            yield from iter(lambda: read(size), b"")
            self.sha256 = raw.hash.hexdigest()


def first_bytes(path: Path, count: int) -> bytes:
    """Of the decompressed content."""
    with (
        path.open("rb") as file,
        io.BufferedReader(_HashedFile(file, None)) as nameless,
        xopen(nameless, "rb", threads=0) as content,
    ):
        return content.read(count)


class _AllStreams:
    """Python's bzip2 and xz readers take a later stream that starts badly for the end of the file."""

    def __init__(self, file: io.BufferedIOBase, reader: type) -> None:
        self._file, self._is_xz = file, reader is lzma.LZMAFile
        self._decoder: bz2.BZ2Decompressor | lzma.LZMADecompressor | None = None
        self._unused = b""

    def read1(self, size: int) -> bytes:
        while True:
            is_hungry = not self._decoder or self._decoder.needs_input
            data, self._unused = self._unused or (self._file.read1() if is_hungry else b""), b""
            if is_hungry and not data:
                if self._decoder:
                    raise EOFError("it ends inside a compressed stream")
                return b""
            if not self._decoder:
                if self._is_xz and not (data := data.lstrip(b"\0")):  # xz allows padding between streams
                    continue
                self._decoder = (
                    lzma.LZMADecompressor(lzma.FORMAT_XZ) if self._is_xz else bz2.BZ2Decompressor()
                )
            block = self._decoder.decompress(data, size)
            if self._decoder.eof:
                self._unused, self._decoder = self._decoder.unused_data, None
            if block:
                return block


class _HashedFile(io.RawIOBase):
    """Has no name, so that xopen goes by the content."""

    def __init__(self, file: io.BufferedReader, limit: int | None) -> None:
        self._file, self._limit = file, limit
        self.hash = hashlib.sha256()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        room = memoryview(buffer)[: self._limit and self._limit - self._file.tell()]
        count = self._file.readinto(room)
        self.hash.update(room[:count])
        return count


def _lacks_bgzf_end(path: Path) -> bool:
    """Cut between two blocks, such a file is still valid gzip."""
    with path.open("rb") as file:
        head = file.read(16)
        file.seek(max(0, path.stat().st_size - len(_BGZF_END)))
        return head.startswith(_BGZF_FLAGS) and head.endswith(_BGZF_FIELD) and file.read() != _BGZF_END
