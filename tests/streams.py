"""Streams drawn by hand, in metres from a corner in Türkiye."""

import json

import numpy as np
import pyogrio
import shapely
from commands import run
from shapely.affinity import translate

from roaddmg.geo.frames import MetricFrame

CRS = "EPSG:32637"
WEST, SOUTH = 300_000, 4_100_000
FRAME = MetricFrame(CRS)
GRID = {"crs": CRS, "cell_m": 2.0}


def lonlat(shape):
    return FRAME.unproject(translate(shape, WEST, SOUTH))


def local(feature):
    return translate(FRAME.project(shapely.geometry.shape(feature["geometry"])), -WEST, -SOUTH)


def feature(shape, **properties):
    geometry = None if shape is None else json.loads(shapely.to_geojson(lonlat(shape)))
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def line(*points, **properties):
    return feature(shapely.LineString(points), **properties)


def road(*points, **properties):
    return line(*points, kind="road", **properties)


def pile(*box, confidence=0.9, kind="damage", **properties):
    return feature(shapely.box(*box), kind=kind, confidence=confidence, **properties)


def coverage(area=None, **properties):
    area = shapely.box(-1000, -1000, 1000, 1000) if area is None else area
    defaults = {"images": ["a.tif"], "run": "r1", "shard": "0/1", "shift_m": [0.0, 0.0]}
    return feature(area, kind="coverage", **defaults | {"grid": GRID} | properties)


def collection(*features):
    return json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False)


def sequence(*features):
    return "".join(json.dumps(each) + "\n" for each in features)


def save(path, *features):
    path.write_text(collection(*features), encoding="utf-8")
    return path


def save_layer(path, *features, crs="EPSG:4326", **options):
    """Write through GDAL, as another program would."""
    shapes = [shapely.geometry.shape(each["geometry"]) for each in features]
    names = list(dict.fromkeys(name for each in features for name in each["properties"]))
    columns = [np.array([each["properties"].get(n) for each in features]) for n in names]
    wkb = shapely.to_wkb(MetricFrame(crs).project(np.array(shapes)))
    options = {"geometry_type": shapes[0].geom_type, **options}
    pyogrio.raw.write(str(path), wkb, columns, names, crs=crs, **options)
    return path


def town():
    """Two streets, of which a pile blocks the first."""
    return [
        road((0, 0), (150, 0), name="Çınar Sokağı", source_id=7),
        road((0, 100), (150, 100), name="Clear Street", source_id=8),
        pile(60, -6, 80, 6),
        pile(40, -16, 96, 16, kind="trace", confidence=0.25),
        coverage(shift_m=[2.0, -1.0], thresholds={"debris": 0.5}),
    ]


def vectorize(*features, options=()):
    return run("vectorize", *options, stdin=collection(*features)).features()


def values(features, name="damage_gra"):
    return [each["properties"].get(name) for each in features]
