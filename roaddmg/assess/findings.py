"""What `clean`, `vectorize` and `score` read: our streams, or another tool's raster or polygons."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import shapely

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature, by_kind, is_graded, kind_of, make_feature
from roaddmg.core.files import StrPath
from roaddmg.geo.layers import load_layer
from roaddmg.geo.roads import MARGIN_M, read_roads
from roaddmg.geo.shapes import POLYGONS, geometries_of, shapes_of, united
from roaddmg.geo.vectors import names_of, read_stream

RASTER_ENDINGS = (".tif", ".tiff", ".vrt", ".jp2", ".img", ".asc", ".png", ".jpg", ".jpeg")

_NEAR_A_FRAME_DEGREES = 0.001


@dataclass(frozen=True)
class Supplements:
    """What an input may lack. The fields are the commands' options of the same names."""

    roads: StrPath | None = None
    layer: str | None = None
    margin: float = MARGIN_M
    coverage: StrPath | None = None
    threshold: float | None = None
    label: int | None = None
    partial: bool = False


def read_findings(
    sources: Sequence[StrPath], given: Supplements, *, to_grade: bool = True
) -> list[Feature]:
    """One stream from all the sources, with the roads and the coverage that are `given`.

    With `to_grade`, patches or ungraded roads without any coverage are refused.
    """
    covered = given.coverage is not None
    streams = [source for source in sources if not is_raster(source)]
    features = read_stream(streams, partial=given.partial, covered=covered)
    for path in filter(is_raster, sources):
        from roaddmg.assess.damage_raster import read_damage_raster

        features += read_damage_raster(
            str(path), threshold=given.threshold, label=given.label, covered=covered
        )
    if given.coverage is not None:
        features = _within(features, _read_area(given.coverage))
    kinds = by_kind(features)
    if to_grade or given.roads is not None:
        _check_gradable(kinds, given, names_of(sources))
    if given.roads is None:
        return features
    roads = read_roads(given.roads, near=_seen(kinds), margin_m=given.margin, layer=given.layer)
    return roads + [feature for feature in features if kind_of(feature) != "road"]


def is_raster(path: StrPath) -> bool:
    return PurePath(path).suffix.lower() in RASTER_ENDINGS


def _check_gradable(kinds: dict[Any, list[Feature]], given: Supplements, name: str) -> None:
    if (
        kinds["frame"]
        or kinds["sample"]
        or (given.roads is None and any(map(is_graded, kinds["road"])))
    ):
        return
    if not kinds["coverage"] and (kinds["damage"] or given.roads is not None):
        raise InputError(
            f"{name}: doesn't say what ground was seen, so no road could be called clear; "
            "give the area that was analysed with --coverage FILE"
        )
    if not kinds["coverage"] and kinds["road"]:
        raise InputError(
            f"{name}: its roads have no grades; give the output of `roaddmg predict`, "
            "or a grading product"
        )
    if given.roads is None and not kinds["road"] and any(kinds.values()):
        raise InputError(f"{name}: has no roads to grade; add them with --roads FILE")


def _read_area(path: StrPath) -> Any:
    if is_raster(path):
        from roaddmg.assess.damage_raster import read_valid_area

        shapes = shapes_of([read_valid_area(str(path))])
    else:
        shapes = load_layer(path, dimension=POLYGONS).shapes
    area = united(shapes)
    if area.is_empty:
        raise InputError(f"{path}: has no polygon; --coverage is the area that was analysed")
    # An edge that is straight in lon/lat bends in metres.
    return shapely.segmentize(area, 0.005)


def _within(features: list[Feature], area: Any) -> list[Feature]:
    """The features with `area` as their coverage; one that they have can only shrink to it."""
    own = [feature for feature in features if kind_of(feature) == "coverage"]
    for coverage in own:
        seen = united(shapes_of([coverage])).intersection(area)
        coverage["geometry"] = geometries_of([united([seen])])[0]
    return features if own else [*features, make_feature("coverage", geometries_of([area])[0])]


def _seen(kinds: dict[Any, list[Feature]]) -> Any:
    """Where roads must be found, or None if nothing was seen anywhere."""
    cameras = shapely.union_all(shapes_of(kinds["frame"])).convex_hull
    outlines = shapely.convex_hull(shapes_of(kinds["coverage"]))
    area = shapely.union_all([cameras.buffer(_NEAR_A_FRAME_DEGREES), *outlines])
    return None if area.is_empty else area
