"""Closures in the form that each router takes, checked against its default limits."""

import json
import logging
import math
from collections.abc import Callable, Sequence
from typing import Any

import shapely
from pyproj import Geod

from roaddmg.core.features import Feature
from roaddmg.geo.shapes import geometries_of, shapes_of

log = logging.getLogger(__name__)

Position = tuple[float, float]
Request = dict[str, Any]

VALHALLA_VERTICES = 100
VALHALLA_PERIMETER_M = 10_000
GRAPHHOPPER_CHARACTERS = 100_000

_EARTH = Geod(ellps="WGS84")


def valhalla_request(closures: list[Feature], stops: Sequence[Position] = ()) -> Request:
    """For /route.

    Its `exclude_locations` are no way round the limits: each closes whatever road or junction is
    nearest, however far away.
    """
    rings = [closure["geometry"]["coordinates"][0] for closure in closures]
    # Valhalla measures on a sphere, which differs by under 1%.
    perimeter_m = 1.01 * sum(map(_EARTH.geometry_length, shapes_of(closures)))
    to_raise = " and ".join(
        f"service_limits.max_exclude_polygons_{name} to {needed}"
        for name, limit, needed in (
            ("vertices", VALHALLA_VERTICES, sum(map(len, rings))),
            ("length", VALHALLA_PERIMETER_M, math.ceil(perimeter_m)),
        )
        if needed > limit
    )
    if to_raise:
        log.warning(
            "all %s closures are in the request, which is over Valhalla's default limits; raise %s",
            f"{len(rings):,}",
            to_raise,
        )
    request: Request = {"locations": [{"lon": x, "lat": y} for x, y in stops]} if stops else {}
    return request | {"costing": "auto", "exclude_polygons": rings}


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
