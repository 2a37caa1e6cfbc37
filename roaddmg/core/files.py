"""Outputs that appear whole or not at all, and never in the place of an input."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from roaddmg.core.errors import OutputError

StrPath = str | os.PathLike[str]


def check_output(path: StrPath, inputs: Iterable[StrPath | None] = ()) -> None:
    """Fail now, before any work, if `path` can't be written or is one of `inputs`."""
    target = Path(path)
    if target.is_dir():
        raise OutputError(f"{path}: is a folder; name a file")
    if _is_device(target):
        return
    if target.exists() and any(_is_same(target, source) for source in inputs if source):
        raise OutputError(f"{path}: is also an input; write to another file")
    with _scratch_beside(target):
        pass


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a path to write to. On success it replaces `path`, along with any sidecar files."""
    if _is_device(Path(path)):
        yield Path(path)
        return
    target = Path(path).resolve()
    with _scratch_beside(target) as scratch:
        draft = scratch / target.name
        try:
            yield draft
            # The main file goes last, so that it is never there without its sidecars.
            for written in sorted(scratch.iterdir(), key=lambda file: file == draft):
                written.replace(target.with_name(written.name))
        except OSError as error:
            if error.filename and not Path(error.filename).is_relative_to(scratch):
                raise
            raise _unwritable(path, error) from error


def write_bytes(path: StrPath, data: bytes) -> None:
    with atomic_path(path) as draft:
        draft.write_bytes(data)


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    try:
        scratch = tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent)
    except OSError as error:
        raise _unwritable(target, error) from error
    with scratch as folder:
        yield Path(folder)


def _unwritable(path: StrPath, error: OSError) -> OutputError:
    cause = error.strerror or error
    return OutputError(f"{path}: cannot be written ({cause}); choose another folder or free space")


def _is_device(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _is_same(target: Path, source: StrPath) -> bool:
    try:
        other = os.fstat(0) if source == "-" else os.stat(source)
    except OSError:
        return False
    return os.path.samestat(target.stat(), other)
