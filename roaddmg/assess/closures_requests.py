"""Closures in the form that each router takes, checked against its default limits."""

import json
import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import shapely
from pyproj import Geod

from roaddmg.core.features import Feature
from roaddmg.geo.shapes import DECIMALS, geometries_of, shapes_of

log = logging.getLogger(__name__)

Position = tuple[float, float]
Request = dict[str, Any]

VALHALLA_VERTICES = 100
VALHALLA_PERIMETER_M = 10_000
VALHALLA_LOCATIONS = 50
GRAPHHOPPER_CHARACTERS = 100_000

_EARTH = Geod(ellps="WGS84")


def valhalla_request(closures: list[Feature], stops: Sequence[Position] = ()) -> Request:
    """For /route. Closures that overflow the polygon limits become locations, if they all can."""
    rings = [closure["geometry"]["coordinates"][0] for closure in closures]
    vertices = np.array([len(ring) for ring in rings], int)
    # Valhalla measures on a sphere, which differs by under 1%.
    perimeters = 1.01 * np.array([_EARTH.line_length(*np.transpose(ring)) for ring in rings])
    simplest = np.lexsort((perimeters, vertices))
    over = simplest[
        (vertices[simplest].cumsum() > VALHALLA_VERTICES)
        | (perimeters[simplest].cumsum() > VALHALLA_PERIMETER_M)
    ]
    exceeded = [
        (f"service_limits.max_exclude_polygons_{name}", math.ceil(needed))
        for name, limit, needed in (
            ("vertices", VALHALLA_VERTICES, vertices.sum()),
            ("length", VALHALLA_PERIMETER_M, perimeters.sum()),
        )
        if needed > limit
    ]
    request: Request = {"locations": _locations(stops)} if stops else {}
    request |= {"costing": "auto", "exclude_polygons": rings}
    if len(over) > VALHALLA_LOCATIONS:
        log.warning(
            "all %s closures are in the request, but Valhalla refuses so many by default; raise %s",
            f"{len(rings):,}",
            " and ".join(f"{setting} to {needed}" for setting, needed in exceeded),
        )
    elif len(over):
        log.warning(
            "%d of the %d closures are given as exclude_locations, to keep within Valhalla's "
            "default %s",
            len(over),
            len(rings),
            " and ".join(setting for setting, _ in exceeded),
        )
        spots = shapely.point_on_surface(shapes_of(closures)[np.sort(over)])
        request["exclude_polygons"] = [rings[index] for index in np.setdiff1d(simplest, over)]
        request["exclude_locations"] = _locations(shapely.get_coordinates(spots).round(DECIMALS))
    return request


def openrouteservice_request(closures: list[Feature], stops: Sequence[Position] = ()) -> Request:
    """For /v2/directions/PROFILE."""
    request: Request = {"coordinates": list(stops)} if stops else {}
    request["options"] = {}
    if closures:
        # The members of a multi-polygon must not overlap.
        merged = shapely.get_parts(shapely.disjoint_subset_union_all(shapes_of(closures)))
        (request["options"]["avoid_polygons"],) = geometries_of([shapely.multipolygons(merged)])
    return request


def graphhopper_request(closures: list[Feature], stops: Sequence[Position] = ()) -> Request:
    """For POST /route."""
    model = {
        "priority": [{"if": f"in_{closure['id']}", "multiply_by": "0"} for closure in closures],
        "areas": {
            "type": "FeatureCollection",
            "features": [{**closure, "properties": {}} for closure in closures],
        },
    }
    if len(json.dumps(model)) > GRAPHHOPPER_CHARACTERS:
        log.warning(
            "all %s closures are in the request, but GraphHopper may refuse a custom model of over "
            "%s characters; send only those near the route",
            f"{len(closures):,}",
            f"{GRAPHHOPPER_CHARACTERS:,}",
        )
    request: Request = {"points": list(stops)} if stops else {}
    return request | {"profile": "car", "ch.disable": True, "custom_model": model}


REQUESTS: dict[str, Callable[[list[Feature], Sequence[Position]], Request]] = {
    "valhalla": valhalla_request,
    "openrouteservice": openrouteservice_request,
    "graphhopper": graphhopper_request,
}


def _locations(positions: Any) -> list[dict[str, float]]:
    return [{"lon": float(lon), "lat": float(lat)} for lon, lat in positions]
