"""Red heat maps, as pictures and as video."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from roaddmg.core.files import atomic_path, check_output
from roaddmg.ground.pictures import is_video
from roaddmg.ground.scale import Pixels, resize

SHORT_SIDE = 720
OPACITY = 0.6


def heat_map(pixels: Pixels, patches: ArrayLike) -> Pixels:
    """The picture, the redder the more probable the damage."""
    alpha = cv2.resize(np.asarray(patches, np.float32) * OPACITY, pixels.shape[1::-1])
    red = np.zeros_like(pixels)
    red[..., 0] = 255
    return np.asarray(cv2.blendLinear(red, pixels, alpha, 1 - alpha), np.uint8)


def overlay_paths(paths: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """A place in `folder` for each source's heat map, keeping the folders that tell them apart."""
    folder.mkdir(parents=True, exist_ok=True)
    root = os.path.commonpath([os.path.abspath(path.parent) for path in paths])
    sources = {path.resolve() for path in paths}
    targets: dict[Path, Path] = {}
    for path in paths:
        plain = folder / os.path.relpath(path, root)
        ending = ".mp4" if is_video(path) else ".jpg"
        target = plain.with_suffix(ending)
        while target in targets:
            target = target.with_name(f"{target.stem}-{path.suffix[1:]}{ending}")
        targets[target] = path
    for number, target in enumerate(targets):
        if number == 0 or target.resolve() in sources:
            target.parent.mkdir(parents=True, exist_ok=True)
            check_output(target, paths)
    return {path: target for target, path in targets.items()}


def write_picture(pixels: Pixels, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as draft:
        Image.fromarray(pixels).save(draft, quality=88)


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[float, Pixels], None]]:
    """Yields a function that adds a picture at a time in seconds."""
    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as draft, av.open(draft, "w") as container:
        stream = container.add_stream("libx264", options={"preset": "veryfast", "bf": "0"})
        stream.codec_context.time_base = stream.time_base = Fraction(1, 1000)

        def add(time_s: float, pixels: Pixels) -> None:
            if not stream.codec_context.is_open:
                stream.height, stream.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(resize(pixels, stream.width, stream.height), "rgb24")
            frame.pts, frame.time_base = round(time_s * 1000), Fraction(1, 1000)
            container.mux(stream.encode(frame))

        yield add
        container.mux(stream.encode())
