"""Files and folders that one process holds at a time. The system lifts a lock however that process ends."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from readvec.common.errors import ReadvecError
from readvec.common.files import remove


@contextmanager
def exclusive(folder: Path) -> Iterator[Callable[[], None]]:
    """Make the folder if need be, and hold it. Yields a function that empties it, after which it goes."""

    def clear() -> None:
        for path in set(folder.iterdir()) - {folder / "lock"}:
            remove(path)

    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_taken = not os.fstat(lock.fileno()).st_nlink  # by a holder that was just leaving
        except BlockingIOError:
            is_taken = True
        except OSError:  # some cluster file systems have no locks
            is_taken = False
        if is_taken:
            raise ReadvecError(f"another readvec is working in {folder}; let it finish, or stop it")
        try:
            yield clear
        finally:
            (folder / "lock").unlink(missing_ok=True)
            lock.close()
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A temporary folder. Those that killed processes left in the same place are deleted."""
    prefix = f"readvec-{os.getuid()}-"
    for sign in Path(parent or tempfile.gettempdir()).glob(f"{prefix}*/in-use"):
        with suppress(OSError), (sign.parent / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(sign.parent)
    with (
        tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True) as folder,
        exclusive(Path(folder)),
    ):
        Path(folder, "in-use").touch()  # only now, so that nobody takes a new folder for an abandoned one
        yield Path(folder).absolute()


@contextmanager
def in_turn(path: Path) -> Iterator[None]:
    """Wait until no other process holds this file. Where it cannot be made or locked, go ahead."""
    with ExitStack() as stack:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context(path.open("a")), fcntl.LOCK_EX)
        yield
