"""Graded roads, samples or frames as one page that works offline."""

import math
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from roaddmg import __version__
from roaddmg.assess.grading import graded_roads
from roaddmg.assess.vectorizing import vectorize
from roaddmg.core.errors import InputError, OutputError
from roaddmg.core.features import Feature, is_graded, of_kind
from roaddmg.core.files import StrPath, check_output, write_bytes
from roaddmg.core.samples import read_samples, samples_in, streams_in
from roaddmg.core.stream import STDIN
from roaddmg.geo.frames import MetricFrame, describe_extent
from roaddmg.geo.imagery import Image, describe_image
from roaddmg.geo.shapes import shapes_of
from roaddmg.geo.vectors import names_of, read_stream
from roaddmg.review.basemap import add_imagery, mosaics_under
from roaddmg.review.document import Page
from roaddmg.review.frames import frame_docket
from roaddmg.review.items import Docket, paths_of
from roaddmg.review.photos import LEAST_BYTES, Photo, fit_photos
from roaddmg.review.roads import streets_of
from roaddmg.review.samples import sample_docket

_MB = 1_000_000
_TITLES = {"road": "Road damage", "frame": "Street-level damage", "sample": "Sample screening"}
_CREDITS_BY_FIELD = {
    "highway": "Roads © OpenStreetMap contributors",
    "osm_id": "Roads © OpenStreetMap contributors",
    "det_method": "Grades © European Union, Copernicus Emergency Management Service",
}
_NAMED_IMAGES = 4
_WIDEST_M = 2_000_000


def write_review(
    sources: Sequence[StrPath],
    output: StrPath | None,
    *,
    after: Sequence[StrPath] = (),
    before: Sequence[StrPath] = (),
    bands: Sequence[int] | None = None,
    crs: str | None = None,
    title: str | None = None,
    credits: Sequence[str] = (),
    max_mb: float = 20,
    partial: bool = False,
) -> dict[str, int]:
    """Write a page of at most `max_mb` to a file, or to stdout for None.

    `after` and `before` are images to draw under the map; `bands` and `crs` apply to them all.
    Returns how many roads, frames or samples are queued.
    """
    if output is not None:
        check_output(output, [*sources, *after, *before])
        if Path(output).suffix.lower() not in (".html", ".htm", ""):
            raise OutputError(f"{output}: the page is HTML; end its name in .html")
    images = [[describe_image(p, bands=bands, crs=crs) for p in paths] for paths in (after, before)]
    features = _read(sources, partial)
    roads = _graded(features)
    frames, samples = of_kind(features, "frame"), of_kind(features, "sample")
    if not (roads or frames or samples):
        raise InputError(
            f"{names_of(sources)}: holds no roads, samples or frames; "
            "give the output of predict --roads, vectorize, inpaint or patches"
        )
    too_large = InputError(
        f"{names_of(sources)}: does not fit in a page of {max_mb:g} MB; "
        "raise --max-size, or review a part at a time"
    )
    if (len(frames) + len(samples)) * LEAST_BYTES > max_mb * _MB:
        raise too_large

    lonlat = shapes_of([*roads, *frames])
    frame = MetricFrame.around(lonlat)
    mapped = frame.project(lonlat)
    positions = shapely.get_coordinates(mapped)
    mappable = len(positions) > 0 and np.ptp(positions.clip(-1e9, 1e9), axis=0).max() < _WIDEST_M
    if not len(positions) and (roads or after):
        raise InputError(f"{names_of(sources)}: has no positions, so no map; check the input")
    if not mappable and (roads or after):
        raise InputError(
            f"{names_of(sources)}: covers {describe_extent(lonlat)}, too much for one map; "
            f"review an area under {_WIDEST_M // 1000} km across"
        )
    mosaics = mosaics_under(mapped, frame, *images) if after else {}

    page = Page("", [*credits, *_credits(features, *images)])
    dockets: list[Docket] = []
    photos: list[Photo] = []
    flagged = mapped[:0]
    if roads:
        streets = streets_of(roads, of_kind(features, "damage"), frame)
        dockets.append(streets.docket)
        flagged = streets.lines[streets.docket.queue]
        page.content["debris"] = streets.debris
    if frames:
        dockets.append(frame_docket(frames, frame if mappable else None, photos))
    if samples:
        dockets.append(sample_docket(samples, photos))
    page.title = title or _TITLES[dockets[0].subject.kind]
    page.content["dockets"] = dockets
    if mosaics:
        page.content["ground"] = paths_of(shapely.boundary([mosaics["After"].ground.envelope]))

    # Photos go first, since the dockets name them by their position.
    if photos and not _add_photos(page, photos, page.room(max_mb * _MB) / (2 if mosaics else 1)):
        raise too_large
    room = page.room(max_mb * _MB)
    if room < 0 or (mosaics and not add_imagery(page, mosaics, flagged, room)):
        raise too_large
    if output is None:
        sys.stdout.buffer.write(page.render())
        sys.stdout.buffer.flush()
    else:
        write_bytes(output, page.render())
    return {docket.subject.noun: len(docket.queue) for docket in dockets}


def _read(sources: Sequence[StrPath], partial: bool) -> list[Feature]:
    if any(Path(source).is_dir() and streams_in(Path(source)) for source in sources):
        return read_samples(sources)
    features = read_stream(sources, partial=partial)
    if not of_kind(features, "sample"):
        return features
    if of_kind(features, "road") or of_kind(features, "frame"):
        raise InputError(f"{names_of(sources)}: mixes samples with other kinds; review them apart")
    # A file's samples name their pictures relative to that file.
    return samples_in(features, STDIN) if STDIN in sources else read_samples(sources)


def _graded(features: list[Feature]) -> list[Feature]:
    roads = of_kind(features, "road")
    if all(map(is_graded, roads)):
        return roads
    # Beside an overhead run, frames are only shown; without one, they grade the roads.
    return graded_roads(features) if of_kind(features, "coverage") else vectorize(features)


def _add_photos(page: Page, photos: list[Photo], room: float) -> bool:
    fitted = fit_photos(photos, room)
    if not fitted:
        return False
    page.pictures += fitted.pictures
    if fitted.reduced_to:
        page.note(
            f"to keep the page small, pictures are reduced to as little as {fitted.reduced_to} px",
            f"at full size they need about {math.ceil(fitted.full_bytes / _MB)} MB of --max-size",
        )
    return True


def _credits(features: list[Feature], after: list[Image], before: list[Image]) -> list[str]:
    credits = [
        f"{label}: {_listed([image.name for image in images])}"
        for label, images in (("After", after), ("Before", before))
        if images
    ]
    fields = {name for road in of_kind(features, "road") for name in road["properties"]}
    credits += [credit for name, credit in _CREDITS_BY_FIELD.items() if name in fields]
    models = {str(each["properties"].get("model") or "") for each in of_kind(features, "coverage")}
    credits += [f"Model: {model}" for model in sorted(models) if model]
    return [*dict.fromkeys(credits), f"Made with roaddmg {__version__}"]


def _listed(names: list[str]) -> str:
    more = len(names) - _NAMED_IMAGES
    return ", ".join(names[:_NAMED_IMAGES]) + (f" and {more} more" if more > 0 else "")
