"""Small graded road networks, drawn in metres east and north of a point near Islahiye."""

import json

import numpy as np
import shapely

from roaddmg.core.features import NO_VISIBLE_DAMAGE
from roaddmg.geo.frames import MetricFrame
from roaddmg.geo.shapes import shapes_of

_FRAME = MetricFrame("EPSG:32637")
_ORIGIN = np.array([290_000.0, 4_100_000.0])


def feature(shape, **properties):
    lonlat = _FRAME.unproject(shapely.transform(shape, lambda xy: xy + _ORIGIN))
    return {"type": "Feature", "properties": properties, "geometry": lonlat.__geo_interface__}


def road(name, *points, grade=NO_VISIBLE_DAMAGE, **properties):
    return feature(shapely.LineString(points), name=name, damage_gra=grade, **properties)


def place(name, x, y, **properties):
    return feature(shapely.Point(x, y), name=name, **properties)


def at(x, y):
    """LON,LAT."""
    return "{:.8f},{:.8f}".format(*place("", x, y)["geometry"]["coordinates"])


def in_metres(features):
    return shapely.transform(_FRAME.project(shapes_of(features)), lambda xy: xy - _ORIGIN)


def collection(features):
    return json.dumps({"type": "FeatureCollection", "features": features})


def saved(path, features):
    path.write_text(collection(features))
    return path
