"""Scenes in flat colours, and a tiny model for which red is debris, blue road and green hidden."""

import json

import numpy as np
import rasterio
import shapely
from affine import Affine
from commands import run
from onnx import TensorProto, helper, numpy_helper
from rasterio.features import geometry_mask
from shapely.affinity import translate

from roaddmg.core.features import make_feature
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.shapes import geometries_of, shapes_of
from roaddmg.models.file import Model, ModelInfo, save_model

CRS = "EPSG:32637"
WEST, SOUTH = 300_000, 4_100_000
FRAME = MetricFrame(CRS)

DEBRIS, ROAD, CLOUD, FAINT = (220, 30, 30), (30, 30, 220), (30, 220, 30), (165, 85, 85)


def colour_model(path, *, prior=False, threshold=0.5):
    """Like a network that never saw nodata, it takes black for debris. With `prior`, lines too."""
    weights = np.array([[1, -1, 0, 2000], [0, -1, 1, 0], [-1, 1, 0, 0]], "f")[:, : 3 + prior]
    black = np.zeros_like(weights)
    black[0, :3] = -50
    constants = {
        "colour_w": 0.06 * weights[..., None, None],
        "colour_b": np.full(3, -6, "f"),
        "black_w": 0.06 * black[..., None, None],
        "black_b": np.array([6, -99, -99], "f"),
    }
    nodes = [
        helper.make_node("Cast", ["pixels"], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Transpose", ["floats"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("AveragePool", ["planes"], ["mean"], kernel_shape=[4, 4], strides=[4, 4]),
        helper.make_node("Conv", ["mean", "colour_w", "colour_b"], ["colour"]),
        helper.make_node("Conv", ["mean", "black_w", "black_b"], ["black"]),
        helper.make_node("Max", ["colour", "black"], ["logits"]),
        helper.make_node("Sigmoid", ["logits"], ["probabilities"]),
    ]
    graph = helper.make_graph(
        nodes,
        "colours",
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["n", "h", "w", 3 + prior])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    onnx = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    info = ModelInfo(
        "roads",
        "colours",
        inputs=["red", "green", "blue", "prior"][: 3 + prior],
        outputs=["debris", "road", "hidden"],
        resolution_m=0.5,
        stride=4,
        thresholds={"debris": threshold, "hidden": 0.5},
    )
    save_model(Model(info, {}, onnx.SerializeToString()), path)
    return path


def streets(width=200, height=160, spacing=80):
    """A grid of streets, in metres from the scene's south-west corner, like all shapes here."""
    across = [shapely.LineString([(0, y), (width, y)]) for y in range(40, height, spacing)]
    return across + [shapely.LineString([(x, 0), (x, height)]) for x in range(40, width, spacing)]


def paint(*layers, size=(200, 160), pixel_m=0.5):
    """3×H×W of mottled grey, with each (shape, colour) on top."""
    shape = round(size[1] / pixel_m), round(size[0] / pixel_m)
    mottle = np.random.default_rng(0).integers(30, 221, (size[1] + 1, size[0] + 1), np.uint8)
    rows, columns = ((np.arange(count) * pixel_m).astype(int) for count in shape)
    pixels = np.stack([mottle[rows][:, columns]] * 3)
    for area, colour in layers:
        local = Affine(pixel_m, 0, 0, 0, -pixel_m, size[1])
        pixels[:, geometry_mask([area], shape, local, invert=True)] = np.array(colour)[:, None]
    return pixels


def north_up(pixels, pixel_m=0.5, corner=(0, 0)):
    top = SOUTH + corner[1] + pixels.shape[1] * pixel_m
    return Affine(pixel_m, 0, WEST + corner[0], 0, -pixel_m, top)


def save_image(path, pixels, *, mask=None, roles=None, names=None, **profile):
    count, height, width = pixels.shape
    profile = {"driver": "GTiff", "crs": CRS, "transform": north_up(pixels), **profile}
    size = {"width": width, "height": height, "count": count, "dtype": pixels.dtype}
    with rasterio.open(path, "w", **size, **profile) as image:
        if roles:
            image.colorinterp = [rasterio.enums.ColorInterp[role] for role in roles]
        if names:
            image.descriptions = names
        image.write(pixels)
        if mask is not None:
            image.write_mask(mask)
    return path


def save_roads(path, lines):
    lonlat = FRAME.unproject([translate(line, WEST, SOUTH) for line in lines])
    features = [make_feature("road", geometry) for geometry in geometries_of(lonlat, None)]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def local_shapes(features):
    return [
        translate(shape, -WEST, -SOUTH) for shape in FRAME.project(shapes_of(features)) if shape
    ]


def area_of(result, kind):
    return shapely.union_all(local_shapes(result.features(kind)))


def alike(found, expected, within_m=1.5):
    """Whether two areas differ only by a rim of this width."""
    return found.buffer(within_m).covers(expected) and expected.buffer(within_m).covers(found)


class Town:
    """A folder with the model and a road file, to which a test adds images."""

    def __init__(self, folder, lines=None):
        self.folder = folder
        self.model = colour_model(folder / "colours.safetensors")
        self.roads = save_roads(folder / "roads.geojson", lines or streets())

    def image(self, *layers, name="after.tif", size=(200, 160), corner=(0, 0), **profile):
        moved = [(translate(area, -corner[0], -corner[1]), colour) for area, colour in layers]
        pixels = paint(*moved, size=size)
        place = north_up(pixels, corner=corner)
        return save_image(self.folder / name, pixels, transform=place, **profile)

    def command(self, *args):
        return ["predict", "--roads", self.roads, "--model", self.model, *args]

    def predict(self, *args):
        return run(*self.command(*args))
