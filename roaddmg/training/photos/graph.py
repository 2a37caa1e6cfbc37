"""A photo model's graph in int8."""

from collections.abc import Sequence

from roaddmg.core.errors import InputError
from roaddmg.core.files import StrPath
from roaddmg.ground.photos import read_pixels
from roaddmg.ground.pictures import find_pictures, is_video, named_paths
from roaddmg.ground.scale import Scale
from roaddmg.models.file import Model
from roaddmg.training.onnx_graph import quantise, round_weights
from roaddmg.training.photos.distil import Student

CALIBRATION_PHOTOS = 48


def int8_graph(model: Model, sources: Sequence[StrPath]) -> bytes:
    """With the ranges of its activations measured on photos drawn evenly from `sources`."""
    if model.info.arch != "mobilenet":
        raise InputError(f"--int8: {model.info.arch} has no convolutions to speed up; leave it out")
    paths = [path for path in find_pictures(named_paths(sources)) if not is_video(path)]
    if not paths:
        raise InputError("--int8: holds no photos; name some with damage and some without")
    scale = Scale(model.info.window, model.info.stride)
    drawn = paths[:: -(-len(paths) // CALIBRATION_PHOTOS)]
    batches = [scale.apply(read_pixels(path, scale.short_side))[None] for path in drawn]
    student = Student.of(model).eval()
    round_weights(student, batches)
    return quantise(student.graph(), batches)
