"""The stream's encodings: GeoJSON collections and feature sequences."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import orjson

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature
from roaddmg.core.files import StrPath

STDIN = "-"
MAX_BYTES = 2 * 1024**3

# RFC 8142's record separator, and the byte-order mark of a file that was appended to another.
_BETWEEN_DOCUMENTS = re.compile("[\\s\x1e\ufeff]*")


class Part(NamedTuple):
    """One collection, or one unbroken sequence of bare features."""

    features: list[Feature]
    closed: bool
    """Whether the encoding shows that nothing was cut off, as a collection's brackets do."""
    crs: str | None = None
    """From the `crs` member that GeoJSON had before RFC 7946."""


def source_name(source: StrPath) -> str:
    return "stdin" if source == STDIN else str(source)


def read_parts(source: StrPath) -> list[Part]:
    """Read a GeoJSON file, or stdin for `-`."""
    name = source_name(source)
    try:
        if source == STDIN:
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with open(source, "rb") as file:
                data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}; check the path") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"{name}: is over the limit of {MAX_BYTES >> 30} GiB; split the area")
    return parse_parts(data, name)


def parse_parts(data: bytes, name: str) -> list[Part]:
    parts: list[Part] = []
    for document in _documents(data, name):
        if isinstance(document, dict) and isinstance(document.get("features"), list):
            features = [_checked(feature, name) for feature in document["features"]]
            parts.append(Part(features, True, _named_crs(document)))
        elif parts and not parts[-1].closed:
            parts[-1].features.append(_checked(document, name))
        else:
            parts.append(Part([_checked(document, name)], False))
    if not parts:
        raise InputError(f"{name}: is empty; the command before this one probably failed")
    return parts


def dump_features(features: Iterable[Feature], out: IO[bytes], *, sequence: bool = False) -> None:
    """Write one feature per line. If `features` raises, a collection is left unclosed."""
    option = orjson.OPT_SERIALIZE_NUMPY | (orjson.OPT_APPEND_NEWLINE if sequence else 0)
    lines = (orjson.dumps(feature, option=option) for feature in features)
    if sequence:
        out.writelines(lines)
    else:
        out.write(b'{"type":"FeatureCollection","features":[\n' + next(lines, b""))
        out.writelines(b",\n" + line for line in lines)
        out.write(b"\n]}\n")
    out.flush()


def _documents(data: bytes, name: str) -> Iterator[Any]:
    decoder = json.JSONDecoder()
    try:
        text = data.decode(json.detect_encoding(data))
        position = 0
        while (gap := _BETWEEN_DOCUMENTS.match(text, position)) and gap.end() < len(text):
            document, position = decoder.raw_decode(text, gap.end())
            yield document
    except RecursionError as error:
        raise InputError(f"{name}: is nested too deeply to be GeoJSON") from error
    except ValueError as error:
        raise InputError(
            f"{name}: is cut short or is not GeoJSON ({error}); "
            "if a command wrote it, that command failed"
        ) from error


def _checked(feature: Any, name: str) -> Feature:
    if isinstance(feature, dict) and feature.get("type") == "Feature":
        properties = feature["properties"] = feature.get("properties") or {}
        geometry = feature.setdefault("geometry", None)
        typed = isinstance(geometry, dict) and isinstance(geometry.get("type"), str)
        if isinstance(properties, dict) and (geometry is None or typed):
            return feature
    raise InputError(f"{name}: holds something that is not a GeoJSON feature: {feature!r:.60}")


def _named_crs(collection: dict[str, Any]) -> str | None:
    match collection.get("crs"):
        case {"properties": {"name": str(crs)}}:
            return crs
    return None
