"""Small photos, videos and tracks, and a model whose answers are known: red is damage."""

from datetime import UTC, datetime, timedelta

import av
import cv2
import numpy as np
import onnx.parser
from PIL import ExifTags, Image

from roaddmg.models.file import Model, ModelInfo, save_model

START = datetime(2023, 2, 7, 9, 0, tzinfo=UTC)
LON, LAT = 36.16, 36.2
DEGREES_PER_SECOND = 1e-4

_RED_IS_DAMAGE = """
<ir_version: 8, opset_import: ["" : 17]>
red (uint8[1, h, w, 3] pixels) => (float[1, 1, rows, columns] probabilities)
<float[1, 3, 1, 1] redness = {0.1, -0.1, 0}, float[1] bias = {-5}> {
    colours = Cast <to = 1> (pixels)
    planes = Transpose <perm = [0, 3, 1, 2]> (colours)
    means = AveragePool <kernel_shape = [16, 16], strides = [16, 16]> (planes)
    logits = Conv(means, redness, bias)
    probabilities = Sigmoid(logits)
}
"""


def red_model(path):
    graph = onnx.parser.parse_model(_RED_IS_DAMAGE).SerializeToString()
    info = ModelInfo("photos", "red", window=96, stride=16)
    save_model(Model(info, {}, graph), path)
    return path


def street(damaged=False, size=(192, 96), seed=0):
    """Sharp grey blocks; with damage, the top left quarter is red."""
    blocks = np.random.default_rng(seed).integers(60, 200, (12, 24), np.uint8)
    pixels = np.dstack([cv2.resize(blocks, size, interpolation=cv2.INTER_NEAREST)] * 3)
    if damaged:
        pixels[: size[1] // 2, : size[0] // 2, 0] = 255
        pixels[: size[1] // 2, : size[0] // 2, 1:] //= 3
    return pixels


def red_quarter(frame):
    """Whether the top left quarter of a frame's patches is flagged, and nothing else."""
    flagged = np.array(frame["properties"]["patches"]) > 0.5
    return np.array_equal(flagged, np.pad(np.ones((3, 6), bool), ((0, 3), (0, 6))))


def write_photo(path, pixels=None, *, gps=None, taken=None, zone=None, orientation=None):
    exif = Image.Exif()
    details = {ExifTags.Base.DateTimeOriginal: taken, ExifTags.Base.OffsetTimeOriginal: zone}
    tags = {
        ExifTags.Base.Orientation: orientation,
        ExifTags.IFD.GPSInfo: {ExifTags.GPS[f"GPS{k}"]: v for k, v in (gps or {}).items()},
        ExifTags.IFD.Exif: {tag: value for tag, value in details.items() if value},
    }
    exif.update({tag: value for tag, value in tags.items() if value})
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(street() if pixels is None else pixels).save(path, exif=exif.tobytes())
    return path


def write_video(path, pictures, *, rate=10, start=None, codec="libx264", x264="", rotation=0):
    flags = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(path, "w", options=flags) as container:
        if start:
            container.metadata["creation_time"] = start.isoformat()
        options = {"x264-params": f"threads=1:{x264}"} if codec == "libx264" else {}
        stream = container.add_stream(codec, rate, options)
        stream.height, stream.width = pictures[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        for pixels in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.array(pixels), "rgb24")))
        container.mux(stream.encode())
    return path


def fixes(seconds):
    """Time, longitude and latitude of a drive due east."""
    return [(START + timedelta(seconds=s), LON + s * DEGREES_PER_SECOND, LAT) for s in seconds]


def gpx_text(points):
    rows = "\n".join(
        f'<trkpt lat="{lat}" lon="{lon:.7f}">'
        + (f"<time>{time:%Y-%m-%dT%H:%M:%SZ}</time>" if time else "")
        + "</trkpt>"
        for time, lon, lat in points
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<gpx version="1.1" creator="test" xmlns="http://www.topografix.com/GPX/1/1">\n'
        f"<trk><name>Samandağ</name><trkseg>\n{rows}\n</trkseg></trk></gpx>\n"
    )


def write_gpx(path, seconds=range(60)):
    path.write_text(gpx_text(fixes(seconds)), encoding="utf-8")
    return path
