"""Samples: features whose properties name an image and its planes, and the files they name."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature, of_kind
from roaddmg.core.files import StrPath, write_bytes
from roaddmg.core.jobs import Shard, derive_seed
from roaddmg.core.stream import STDIN, read_parts, source_name

Pixels = NDArray[np.uint8]
Mask = NDArray[np.bool_]

UNKNOWN = 255
"""In a label plane, beside 0 and 1."""
LABELS = ("debris", "road", "hidden")
FILES = ("image", *LABELS, "prior", "mask", "original")
SPLITS = ("train", "val", "test")

_STREAM = re.compile(r"samples(?:-(\d+)-of-(\d+))?\.geojson")
_SHARD = re.compile(r"\d{1,6}/[1-9]\d{0,5}")
_UNFILTERED = (cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE)
# Compressing imagery takes longer than painting it, and saves less than half.
_UNCOMPRESSED = (*_UNFILTERED, cv2.IMWRITE_PNG_COMPRESSION, 0)


def split_of(source: str, seed: int) -> str:
    """7:2:1 by the source's name alone, so that no source is on two sides."""
    tenth = derive_seed("split", source, seed) % 10
    return SPLITS[(tenth >= 7) + (tenth >= 9)]


def read_samples(sources: Iterable[StrPath]) -> list[Feature]:
    """Samples from streams, stdin (`-`) and folders, with absolute paths and unique names.

    Rejected samples are included.
    """
    return _uniquely_named([sample for source in sources for sample in _read_source(source)])


def samples_in(features: list[Feature], source: StrPath) -> list[Feature]:
    """As `read_samples`, for a stream that has been read from `source` already."""
    name = source_name(source)
    samples = of_kind(features, "sample")
    if features and not samples:
        raise InputError(f"{name}: holds no samples; give the output of mask, inpaint or tile")
    folder = Path.cwd() if source == STDIN else Path(source).resolve().parent
    return _uniquely_named([with_absolute_paths(_checked(s, name), folder) for s in samples])


def accepted(samples: Iterable[Feature]) -> list[Feature]:
    return [sample for sample in samples if not sample["properties"].get("rejected")]


def check_painted(sample: Feature) -> None:
    """A mask's labels describe damage that its image does not show yet."""
    properties = sample["properties"]
    if properties.get("mask") and not properties.get("original"):
        raise InputError(f"{properties['image']}: is masked but not painted; run inpaint on it")


def with_properties(sample: Feature, **changes: object) -> Feature:
    return {**sample, "properties": {**sample["properties"], **changes}}


def with_absolute_paths(sample: Feature, folder: Path) -> Feature:
    return _with_paths(sample, lambda path: os.path.normpath(folder / path))


def with_relative_paths(sample: Feature, folder: Path) -> Feature:
    return _with_paths(sample, lambda path: os.path.relpath(path, folder))


def stream_name(shard: Shard) -> str:
    return (
        f"samples-{shard.number}-of-{shard.total}.geojson" if shard.total > 1 else "samples.geojson"
    )


def streams_in(folder: Path) -> dict[Shard, Path]:
    """The streams that finished jobs have left in a folder."""
    found = (_STREAM.fullmatch(name) for name in sorted(os.listdir(folder)))
    return {Shard(int(m[1] or 0), int(m[2] or 1)): folder / m[0] for m in found if m}


def read_image(path: StrPath) -> Pixels:
    """H×W×3 RGB."""
    return _decode(path, "RGB")


def read_plane(path: StrPath) -> Pixels:
    """H×W."""
    return _decode(path, "L")


def plane_of(sample: Feature, key: str, shape: tuple[int, ...]) -> Pixels:
    """A plane of a sample whose image has `shape`. An absent label is unknown; others are 0."""
    path = sample["properties"].get(key)
    if not path:
        return np.full(shape[:2], UNKNOWN if key in LABELS else 0, np.uint8)
    plane = read_plane(path)
    check_size(path, plane, shape)
    return plane


def check_size(path: StrPath, plane: Pixels | Mask, shape: tuple[int, ...]) -> None:
    if plane.shape[:2] != shape[:2]:
        raise InputError(
            f"{path}: is {plane.shape[1]}×{plane.shape[0]} px but its image is "
            f"{shape[1]}×{shape[0]}; give them the same size"
        )


def write_png(path: StrPath, pixels: Pixels | Mask) -> None:
    """Write an RGB image or a plane."""
    values = pixels.astype(np.uint8, copy=False)
    if values.ndim == 3:
        _, data = cv2.imencode(".png", cv2.cvtColor(values, cv2.COLOR_RGB2BGR), _UNCOMPRESSED)
    else:
        _, data = cv2.imencode(".png", values, _UNFILTERED)
    write_bytes(path, data.tobytes())


def _decode(path: StrPath, mode: str) -> Pixels:
    try:
        with Image.open(path) as image:
            if image.mode.startswith(("I", "F")):
                raise InputError(f"{path}: is not an 8-bit image; convert it")
            return np.array(image if image.mode == mode else image.convert(mode))
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: has too many pixels; cut it into smaller images") from error
    except (OSError, SyntaxError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "is damaged or is not an image"
        raise InputError(f"{path}: {cause}; restore it or leave it out") from error


def _uniquely_named(samples: list[Feature]) -> list[Feature]:
    distinct = {(s["properties"]["name"], s["properties"]["image"]): s for s in samples}
    uses: Counter[str] = Counter()
    for (name, _image), sample in distinct.items():
        uses[name] += 1
        if uses[name] > 1:
            sample["properties"]["name"] = f"{name}~{uses[name]}"
    return list(distinct.values())


def _with_paths(sample: Feature, change: Callable[[str], str]) -> Feature:
    properties = sample["properties"]
    paths = {key: change(properties[key]) for key in FILES if properties.get(key)}
    return with_properties(sample, **paths)


def _read_source(source: StrPath) -> list[Feature]:
    if source != STDIN and Path(source).is_dir():
        return _read_folder(Path(source))
    return samples_in([f for part in read_parts(source) for f in part.features], source)


def _read_folder(folder: Path) -> list[Feature]:
    streams = streams_in(folder)
    if not streams:
        raise InputError(
            f"{folder}: has no samples.geojson; name a folder that mask, inpaint or tile "
            "has finished, or run that command again"
        )
    total = max(shard.total for shard in streams)
    for number in range(total):
        if Shard(number, total) not in streams:
            raise InputError(f"{folder}: shard {number}/{total} has not finished; run it again")
    samples = [s for n in range(total) for s in _read_source(streams[Shard(n, total)])]
    for sample in samples:
        sample["properties"].pop("shard", None)
    return sorted(samples, key=lambda sample: sample["properties"]["name"])


def _checked(sample: Feature, stream: str) -> Feature:
    """Fill in what a sample written by another tool may lack."""
    properties = sample["properties"]
    if not properties.get("image"):
        raise InputError(f"{stream}: a sample has no image; give it the path of one")
    defaults = {"name": Path(str(properties["image"])).stem, "seed": 0, "resolution_m": 0.5}
    for key, default in defaults.items():
        if properties.get(key) is None:
            properties[key] = default
    properties["source"] = str(properties.get("source") or properties["name"])
    properties["split"] = properties.get("split") or split_of(properties["source"], 0)
    resolution = properties["resolution_m"]
    texts = {key: properties[key] for key in ("name", *FILES) if properties.get(key) is not None}
    sound = {
        **{key: isinstance(text, str) and "\0" not in text for key, text in texts.items()},
        "shard": bool(_SHARD.fullmatch(str(properties.get("shard") or "0/1"))),
        "seed": isinstance(properties["seed"], int),
        "split": properties["split"] in SPLITS,
        "resolution_m": isinstance(resolution, int | float) and 0.01 <= resolution <= 100,
    }
    for key, is_sound in sound.items():
        if not is_sound:
            raise InputError(f"{stream}: a sample's {key} is {properties[key]!r:.40}; correct it")
    return sample
