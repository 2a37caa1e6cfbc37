"""Show that Valhalla takes another way round a street that `roaddmg closures` closed.

    python route_with_valhalla.py helsinki.osm.pbf

Run it with a Python that has pyvalhalla (3.12 or later), with `roaddmg` on the PATH. The debris is
invented. For another city, add a start and an end as LON,LAT. It exits 1 if a check fails.
"""

import json
import math
import random
import re
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import valhalla
from valhalla.midgard.utils import decode_polyline

TRIPS = 200
MANY = 300


def main(folder, extract, start="24.938,60.166", end="24.951,60.176"):
    config = build_tiles(extract, folder)
    router = valhalla.Actor(config)
    stops = [tuple(map(float, stop.split(","))) for stop in (start, end)]
    before = route(router, trip(stops))
    street = max(pairwise(before["points"]), key=lambda ends: math.dist(*ends))
    roads = bury(street, extract, folder)
    request, _ = closures(roads, start, end)
    after = route(router, request)
    check(
        street not in pairwise(after["points"]),
        f"the route goes round the closed street: {before['km']} km before, {after['km']} km after",
    )

    closed = {way_of(road) for road in roads if road["properties"]["damaged_m"]}
    check_other_trips(router, request, roads, closed)

    spare = [road for road in roads if way_of(road) not in after["ways"]]
    random.Random(0).shuffle(spare)
    for road in spare[:MANY]:
        road["properties"]["damage_gra"] = "Destroyed"
    request, advice = closures(roads, start, end)
    count = len(request["exclude_polygons"])
    check(route(router, request) is None, f"the default limits refuse {count} closures")
    limits = {name: int(n) for name, n in re.findall(r"service_limits\.(\w+) to (\d+)", advice)}
    config["service_limits"] |= limits
    raised = route(valhalla.Actor(config), request)
    check(raised and raised["km"] == after["km"], f"with the advised {limits} they are taken")


def check_other_trips(router, request, roads, closed):
    """Trips that didn't use a closed way stay as they were, so the cross streets are open."""
    choose = random.Random(0).sample
    corners = [road["geometry"]["coordinates"][0] for road in roads]
    trips = [trip(choose(corners, 2)) for _ in range(TRIPS)]
    pairs = [(route(router, plain), route(router, request | plain)) for plain in trips]
    same = [old == new for old, new in pairs if old and closed.isdisjoint(old["ways"])]
    check(same and all(same), f"{sum(same)} of {len(same)} trips on other streets are unchanged")


def build_tiles(extract, folder):
    config = valhalla.get_config(tile_extract="", tile_dir=folder)
    config["mjolnir"]["concurrency"] = 1
    (folder / "valhalla.json").write_text(json.dumps(config))
    builder = Path(valhalla.__file__).with_name("bin") / "valhalla_build_tiles"
    subprocess.run([builder, "-c", folder / "valhalla.json", extract], check=True)
    return config


def bury(street, extract, folder):
    """The extract's roads, graded with a pile of debris in the middle of a street."""
    lon, lat = (sum(axis) / 2 for axis in zip(*street, strict=True))

    def square(half):
        ring = [(lon + x * half, lat + y * half) for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1))]
        geometry = {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
        return as_json([{"type": "Feature", "geometry": geometry}])

    (folder / "seen.geojson").write_text(square(0.05))
    options = ("--roads", extract, "--coverage", folder / "seen.geojson")
    return roaddmg("vectorize", *options, stdin=square(0.00006))[0]["features"]


def closures(roads, start, end):
    options = ("--for", "valhalla", "--stop", start, "--stop", end)
    return roaddmg("closures", *options, stdin=as_json(roads))


def trip(stops):
    return {"costing": "auto", "locations": [{"lon": lon, "lat": lat} for lon, lat in stops]}


def route(router, request):
    """A route's length, points and OpenStreetMap ways, or None if Valhalla gives none."""
    try:
        (leg,) = router.route(request)["trip"]["legs"]
    except RuntimeError:
        return None
    traced = router.trace_attributes({"costing": "auto", "encoded_polyline": leg["shape"]})
    ways = {edge["way_id"] for edge in traced["edges"]}
    return {"km": leg["summary"]["length"], "points": decode_polyline(leg["shape"]), "ways": ways}


def way_of(road):
    return int(road["properties"]["osm_id"])


def roaddmg(*args, stdin):
    """A command's JSON and its notes."""
    done = subprocess.run(["roaddmg", *args], input=stdin, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout), done.stderr


def as_json(features):
    return json.dumps({"type": "FeatureCollection", "features": features})


def check(holds, claim):
    print("ok    " if holds else "FAILED", claim)
    if not holds:
        sys.exit(1)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 4):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
