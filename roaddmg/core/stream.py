"""The stream's encodings: GeoJSON collections and feature sequences."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from typing import IO, Any, NamedTuple

import orjson

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature
from roaddmg.core.files import StrPath

STDIN = "-"
MAX_BYTES = 2 * 1024**3
MAX_FEATURES = 5_000_000
MAX_NESTING = 200

# RFC 8142's record separator, and the byte-order mark of a file that was appended to another.
_BETWEEN_DOCUMENTS = re.compile("[\\s\x1e\ufeff]*")
_ROAD_LINE = re.compile(r'^\{"type":"Feature",.*"kind":"road".*\}\}(?=,?\r?\n)', re.MULTILINE)
_DEEPEST_WRITABLE = 254
"""orjson's own limit on nesting."""


class Part(NamedTuple):
    """One collection, or one unbroken sequence of bare features."""

    features: list[Feature]
    closed: bool
    """Whether the encoding shows that nothing was cut off, as a collection's brackets do."""
    crs: str | None = None
    """From the `crs` member that GeoJSON had before RFC 7946."""


class CutShortError(InputError):
    """A stream ends too early."""

    def __init__(self, message: str, text: str = "") -> None:
        super().__init__(message)
        self._text = text

    def roads(self) -> list[Feature]:
        """The roads that had been written whole, for a reader that accepts a partial run."""
        lines = _ROAD_LINE.findall(self._text)
        return parse_parts(f"[{','.join(lines)}]".encode(), str(self))[0].features


def source_name(source: StrPath) -> str:
    return "stdin" if source == STDIN else str(source)


def read_parts(source: StrPath) -> list[Part]:
    """Read a GeoJSON file, or stdin for `-`."""
    name = source_name(source)
    try:
        if source != STDIN:
            _check_size(os.stat(source).st_size, name)
        with nullcontext(sys.stdin.buffer) if source == STDIN else open(source, "rb") as file:
            data = bytearray()
            while block := file.read(1 << 24):
                data += block
                _check_size(len(data), name)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}; check the path") from error
    return parse_parts(data, name)


def parse_parts(data: bytes | bytearray, name: str) -> list[Part]:
    check_count(data.count(b'"Feature"'), name)
    parts: list[Part] = []
    for document in _documents(data, name):
        match document:
            case {"features": list(members)} | list(members):
                features = [_checked(feature, name) for feature in members]
                parts.append(Part(features, True, _named_crs(document)))
            case _ if parts and not parts[-1].closed:
                parts[-1].features.append(_checked(document, name))
            case _:
                parts.append(Part([_checked(document, name)], False, _named_crs(document)))
    if not parts:
        raise CutShortError(f"{name}: is empty; the command before this one probably failed")
    for part in parts:
        _check_writable(part.features, name)
    return parts


def check_count(features: int, name: str) -> None:
    if features > MAX_FEATURES:
        raise InputError(f"{name}: is over the limit of {MAX_FEATURES:,} features; split the area")


def dump_features(features: Iterable[Feature], out: IO[bytes], *, sequence: bool = False) -> None:
    """Write one feature per line. If `features` raises, a collection is left unclosed."""
    option = orjson.OPT_SERIALIZE_NUMPY | (orjson.OPT_APPEND_NEWLINE if sequence else 0)
    lines = (orjson.dumps(feature, option=option) for feature in features)
    first = next(lines, None)
    if first is None:
        # Also for a sequence: no output at all is how a command that failed looks.
        out.write(b'{"type":"FeatureCollection","features":[]}\n')
    elif sequence:
        out.writelines(chain([first], lines))
    else:
        out.write(b'{"type":"FeatureCollection","features":[\n' + first)
        out.writelines(b",\n" + line for line in lines)
        out.write(b"\n]}\n")
    out.flush()


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name}: is over the limit of {MAX_BYTES >> 30} GiB; split the area")


def _documents(data: bytes | bytearray, name: str) -> Iterable[Any]:
    try:
        return [orjson.loads(data)]
    except orjson.JSONDecodeError:
        return _each_document(data, name)


def _each_document(data: bytes | bytearray, name: str) -> Iterator[Any]:
    """orjson is three times as fast, but takes only one document, in plain UTF-8."""
    decoder = json.JSONDecoder()
    text = ""
    try:
        text = data.decode(json.detect_encoding(data))
        position = 0
        while (gap := _BETWEEN_DOCUMENTS.match(text, position)) and gap.end() < len(text):
            document, position = decoder.raw_decode(text, gap.end())
            yield document
    except RecursionError as error:
        raise _too_deep(name) from error
    except ValueError as error:
        if isinstance(error, UnicodeDecodeError) and error.end < len(data):
            raise InputError(f"{name}: is not UTF-8 text ({error}); save it as UTF-8") from error
        raise CutShortError(
            f"{name}: is cut short or is not GeoJSON ({error}); "
            "if a command wrote it, that command failed",
            text,
        ) from error


def _checked(feature: Any, name: str) -> Feature:
    if isinstance(feature, dict) and "coordinates" in feature and "geometry" not in feature:
        feature = {"type": "Feature", "properties": {}, "geometry": feature}
    if isinstance(feature, dict) and feature.get("type") == "Feature":
        properties = feature["properties"] = feature.get("properties") or {}
        geometry = feature.setdefault("geometry", None)
        typed = isinstance(geometry, dict) and isinstance(geometry.get("type"), str)
        if isinstance(properties, dict) and (geometry is None or typed):
            return feature
    raise InputError(f"{name}: holds something that is not a GeoJSON feature: {feature!r:.60}")


def _check_writable(features: list[Feature], name: str) -> None:
    """Refuse now what could not be written later: deep nesting, huge integers, broken text."""
    padded: Any = features
    for _ in range(_DEEPEST_WRITABLE - MAX_NESTING - 1):
        padded = [padded]
    try:
        orjson.dumps(padded)
    except orjson.JSONEncodeError as error:
        if "Recursion" in str(error):
            raise _too_deep(name) from error
        raise InputError(f"{name}: holds an unusable value ({error}); remove it") from error


def _too_deep(name: str) -> InputError:
    return InputError(f"{name}: is nested over the limit of {MAX_NESTING} levels; flatten it")


def _named_crs(document: Any) -> str | None:
    match document:
        case {"crs": {"properties": {"name": str(crs)}}}:
            return crs
    return None
