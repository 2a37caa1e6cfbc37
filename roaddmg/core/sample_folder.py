"""A folder of samples that resumes, refuses other settings and can be filled by several jobs."""

import json
import logging
import os
import zlib
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from roaddmg.core.errors import InputError, OutputError
from roaddmg.core.features import Feature
from roaddmg.core.files import StrPath, atomic_path, check_output, write_bytes
from roaddmg.core.jobs import WHOLE, Shard, derive_seed, digest
from roaddmg.core.progress import progress
from roaddmg.core.samples import (
    FILES,
    Mask,
    Pixels,
    stream_name,
    streams_in,
    with_absolute_paths,
    with_properties,
    with_relative_paths,
    write_png,
)
from roaddmg.core.stream import STDIN, dump_features

T = TypeVar("T")

SETTINGS = "settings.json"

_RECORDS = ".done"
_STAMPED_BYTES = 64 * 1024**2
_MAX_NAME_BYTES = 200
_log = logging.getLogger(__name__)


class Job(NamedTuple, Generic[T]):
    """The work that turns one `item` into some samples."""

    name: str
    source: str
    """Decides the shard, so that a source stays in one shard down a pipeline."""
    stamp: str
    """Changes with the input; finished work with another stamp is done again."""
    item: T


def holds_samples(source: StrPath) -> bool:
    """Whether a source is a stream, or a folder of samples even if unfinished, and not images."""
    path = Path(source)
    if path.is_dir():
        return bool(streams_in(path)) or (path / SETTINGS).exists()
    is_json = path.suffix.lower().startswith((".geojson", ".json", ".ndjson"))
    return source == STDIN or is_json or path.is_fifo()


def stamp_of(*paths: StrPath) -> str:
    """A digest of files' contents that survives copying them."""
    return digest([_checksum(path) for path in paths])


def job_for(sample: Feature) -> Job[Feature]:
    properties = sample["properties"]
    files = [properties[key] for key in FILES if key != "original" and properties.get(key)]
    rest = {key: value for key, value in properties.items() if key not in (*FILES, "shard")}
    return Job(properties["name"], properties["source"], digest(stamp_of(*files), rest), sample)


def inherited_shard(samples: Iterable[Feature], shard: Shard) -> Shard:
    """`shard`, unless `samples` are one shard's output: what is made of a part is a part."""
    named = {str(sample["properties"].get("shard") or WHOLE) for sample in samples}
    if len(named) != 1 or named == {str(WHOLE)}:
        return shard
    given = named.pop()
    if shard != WHOLE and str(shard) != given:
        raise InputError(f"the samples are shard {given}, not {shard}; leave --shard out")
    return Shard.parse(given)


class SampleFolder:
    """Files lie in KEY/NAME.png. The stream is written last, so only a whole folder has one."""

    def __init__(self, path: StrPath, settings: dict[str, Any], shard: Shard = WHOLE) -> None:
        self.path = Path(path).resolve()
        self.shard = shard
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"{path}: cannot be made ({error.strerror}); name another") from error
        check_output(self.path / stream_name(shard))
        self._claim(json.loads(json.dumps(settings)))

    def write(self, name: str, **layers: Pixels | Mask) -> dict[str, str]:
        """Save `image=…`, `debris=…` and the like as PNGs; return their paths as properties."""
        paths = {key: self._place(key, name, ".png") for key in layers}
        for key, pixels in layers.items():
            write_png(paths[key], pixels)
        return {key: str(path) for key, path in paths.items()}

    def copy(self, name: str, **files: StrPath) -> dict[str, str]:
        """As `write`, for files that need no change."""
        paths = {key: self._place(key, name, Path(file).suffix) for key, file in files.items()}
        for key, file in files.items():
            write_bytes(paths[key], Path(file).read_bytes())
        return {key: str(path) for key, path in paths.items()}

    def fill(
        self, jobs: Sequence[Job[T]], make: Callable[[T], list[Feature]], threads: int = 1
    ) -> list[Feature]:
        """Do this shard's unfinished jobs, and return all its samples, sorted by name."""
        return self.fill_in_batches(jobs, lambda items: [make(items[0])], 1, threads)

    def fill_in_batches(
        self,
        jobs: Sequence[Job[T]],
        make: Callable[[list[T]], list[list[Feature]]],
        batch_size: int,
        threads: int = 1,
    ) -> list[Feature]:
        mine = [job for job in jobs if self.takes(job.source)]
        done = {job.name: self._recorded(job) for job in mine}
        pending = [job for job in mine if done[job.name] is None]
        if len(pending) < len(mine):
            _log.info("%s: %d of %d were done", self.path, len(mine) - len(pending), len(mine))
        if any(self._place(_RECORDS, job.name, ".json").exists() for job in pending):
            # Files are about to be replaced, and until all are, they don't belong together.
            self._remove_streams(own=True)

        def do(batch: list[Job[T]]) -> None:
            for job, samples in zip(batch, make([job.item for job in batch]), strict=True):
                done[job.name] = self._record(job, samples)

        batches = [pending[i : i + batch_size] for i in range(0, len(pending), batch_size)]
        with ThreadPoolExecutor(threads) as pool:
            # One thread means this one, where Ctrl-C interrupts a long batch at once.
            results = pool.map(do, batches) if threads > 1 else map(do, batches)
            try:
                for _ in progress(results, "batch" if batch_size > 1 else "image", len(batches)):
                    pass
            except BaseException:
                pool.shutdown(cancel_futures=True)
                if self.shard == WHOLE and not self._is_used():
                    # A mistyped setting that failed at once must not bind the retry.
                    (self.path / SETTINGS).unlink(missing_ok=True)
                raise
        return self._finish([sample for samples in done.values() for sample in samples or ()])

    def takes(self, source: str) -> bool:
        return derive_seed("shard", source) % self.shard.total == self.shard.number

    def _is_used(self) -> bool:
        return bool(streams_in(self.path)) or any((self.path / key).exists() for key in FILES)

    def _claim(self, settings: dict[str, Any]) -> None:
        file = self.path / SETTINGS
        # Looked at first, since another shard writes the settings before anything else.
        used = self._is_used()
        if not used and not file.exists():
            write_bytes(file, json.dumps(settings, indent=1).encode() + b"\n")
        try:
            earlier = dict(json.loads(file.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError) as error:
            raise OutputError(f"{self.path}: holds other files; name a new folder") from error
        for key in {**settings, **earlier}:
            if earlier.get(key) != settings.get(key):
                raise OutputError(
                    f"{self.path}: was made with other settings ({key} {earlier.get(key)}, now "
                    f"{settings.get(key)}); name a new folder, or delete this one"
                )

    def _place(self, key: str, name: str, suffix: str) -> Path:
        if Path(name).name != name or len(os.fsencode(name)) > _MAX_NAME_BYTES:
            raise InputError(f"{name!r:.60}: cannot name a file in {self.path}; use a plain name")
        (self.path / key).mkdir(exist_ok=True)
        return self.path / key / f"{name}{suffix}"

    def _record(self, job: Job[T], samples: list[Feature]) -> list[Feature]:
        relative = [with_relative_paths(sample, self.path) for sample in samples]
        record = {"stamp": job.stamp, "samples": relative}
        write_bytes(self._place(_RECORDS, job.name, ".json"), json.dumps(record).encode())
        return samples

    def _recorded(self, job: Job[T]) -> list[Feature] | None:
        try:
            record = json.loads(self._place(_RECORDS, job.name, ".json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        samples = [with_absolute_paths(sample, self.path) for sample in record["samples"]]
        files = filter(None, (s["properties"].get(key) for s in samples for key in FILES))
        return samples if record["stamp"] == job.stamp and all(map(os.path.exists, files)) else None

    def _finish(self, samples: list[Feature]) -> list[Feature]:
        samples.sort(key=lambda sample: sample["properties"]["name"])
        for sample in samples:
            sample["properties"].pop("shard", None)
        if self.shard != WHOLE:
            samples = [with_properties(sample, shard=str(self.shard)) for sample in samples]
        with atomic_path(self.path / stream_name(self.shard)) as draft, draft.open("wb") as out:
            dump_features((with_relative_paths(sample, self.path) for sample in samples), out)
        self._remove_streams(own=False)
        return samples

    def _remove_streams(self, *, own: bool) -> None:
        """Those of runs with another number of shards, and perhaps this shard's."""
        for shard, stream in streams_in(self.path).items():
            if shard.total != self.shard.total or (own and shard == self.shard):
                stream.unlink(missing_ok=True)


def _checksum(path: StrPath) -> tuple[int, int]:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            return size, zlib.crc32(file.read(min(size, _STAMPED_BYTES)))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; restore it or leave it out") from error
