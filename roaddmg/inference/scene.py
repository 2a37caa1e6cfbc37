"""The images of one run, checked against each other."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import astuple

import numpy as np
import shapely

from roaddmg.core.errors import InputError
from roaddmg.core.jobs import digest
from roaddmg.geo.frames import describe_extent
from roaddmg.geo.imagery import Image
from roaddmg.geo.shapes import Shapes

_MAX_SCALE_ERROR = 0.02
_MAX_HASHED_BYTES = 256 * 1024**2


def common_crs(images: Sequence[Image]) -> str:
    crs = images[0].placement.metric_crs()
    for image in images:
        if not image.placement.scale_error(crs) < _MAX_SCALE_ERROR:
            raise InputError(
                f"{image.path}: lies too far from {images[0].path} to share a metric grid; "
                "run them apart, and join the results with roaddmg clean"
            )
    return crs


def outlines_of(images: Sequence[Image], crs: str) -> Shapes:
    return np.array([image.placement.outline(crs) for image in images], object)


def check_overlaps(images: Sequence[Image], crs: str) -> None:
    """Tiles overlap at their edges. Two images of the same ground may be of two dates."""
    outlines = outlines_of(images, crs)
    first, second = shapely.STRtree(outlines).query(outlines, "intersects")
    for one, other in zip(first[first < second], second[first < second], strict=True):
        small, large = sorted((one, other), key=lambda index: shapely.area(outlines[index]))
        if outlines[small].intersection(outlines[large]).area > 0.51 * outlines[small].area:
            raise InputError(
                f"{images[small].path}: lies mostly on {images[large].path}; if one is from before "
                "the event, leave it out or name it with --before; if both are from after, "
                "pass --fill"
            )


def earlier_images(before: Sequence[Image], images: Sequence[Image], crs: str) -> list[Image]:
    """Those of `before` that show some of the same ground as `images`."""
    after = {(image.placement, image.sample_digest): image for image in images}
    for image in before:
        same = after.get((image.placement, image.sample_digest))
        if same and _content(same) == _content(image):
            raise InputError(
                f"{image.path}: is the same image as {same.path}, so it would cancel all damage; "
                "give --before one from before the event"
            )
    ground = shapely.union_all(outlines_of(images, crs))
    useful = [image for image in before if image.placement.outline(crs).intersects(ground)]
    if before and not useful:
        raise InputError(
            f"{before[0].path}: covers {describe_extent(before[0].footprint)}, but the images "
            f"cover {describe_extent([image.footprint for image in images])}; "
            "give --before an image of the same place"
        )
    return useful


def fingerprint(image: Image) -> str:
    """The same for a copy of the image under another name."""
    placement = astuple(image.placement)
    return digest(placement, astuple(image.bands), image.sample_digest, _content(image))


def change_stamps(images: Sequence[Image]) -> list[int]:
    """Reveals an edit that a fingerprint could miss: to a VRT, or to a file too large to hash."""
    large = [file for image in images if not _is_hashed(image) for file in _local_files(image)]
    virtual = [file for image in images for file in image.files if file.endswith(".vrt")]
    return [os.stat(file).st_mtime_ns for file in large + virtual if os.path.isfile(file)]


def _content(image: Image) -> list[str]:
    if not _is_hashed(image):
        return sorted(str(os.path.getsize(file)) for file in _local_files(image))
    hashes = []
    for name in _local_files(image):
        with open(name, "rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return sorted(hashes)


def _is_hashed(image: Image) -> bool:
    return sum(map(os.path.getsize, _local_files(image))) <= _MAX_HASHED_BYTES


def _local_files(image: Image) -> list[str]:
    # A viewer writes its statistics into .aux.xml, and a VRT's own text is mostly paths.
    pixels = (file for file in image.files if not file.endswith((".aux.xml", ".vrt")))
    return [file for file in pixels if os.path.isfile(file)]
