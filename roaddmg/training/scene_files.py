"""Reading a scene's labels from the files that a user names."""

from collections.abc import Sequence

import shapely

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature, kind_of
from roaddmg.core.files import StrPath
from roaddmg.geo.imagery import Image
from roaddmg.geo.roads import read_roads
from roaddmg.geo.vectors import read_layer
from roaddmg.training.corrections import reviewed_stretches
from roaddmg.training.scene_labels import SceneLabels


def read_scene_labels(
    images: Sequence[Image],
    *,
    damage: StrPath | None = None,
    intact: bool = False,
    field: str | None = None,
    positive: Sequence[str] = (),
    roads: StrPath | None = None,
    hidden: StrPath | None = None,
    ignore: Sequence[StrPath] = (),
    area: StrPath | None = None,
    radius_m: float = SceneLabels.radius_m,
    fringe_m: float = SceneLabels.fringe_m,
) -> SceneLabels:
    """`damage` holds polygons or points, or graded roads of which the reviewed ones count."""
    if damage is None and not intact:
        raise InputError(
            f"{images[0].path}: has no labels; name them with --damage, or say that it is --intact"
        )
    marks = read_layer(damage) if damage else []
    reviewed = None
    if field is None and any(kind_of(feature) == "road" for feature in marks):
        reviewed, marks = reviewed_stretches(marks), []
        if not reviewed:
            raise InputError(f"{damage}: has no reviewed stretch; save it from roaddmg review")
    footprint = shapely.union_all([image.footprint for image in images])
    return SceneLabels(
        damage=_selected(marks, damage, field, positive),
        roads=read_roads(roads, near=footprint, margin_m=50) if roads else None,
        hidden=read_layer(hidden) if hidden else (),
        ignore=[feature for path in ignore for feature in read_layer(path)],
        area=read_layer(area) if area else None,
        reviewed=reviewed,
        radius_m=radius_m,
        fringe_m=fringe_m,
    )


def _selected(
    features: list[Feature], path: StrPath | None, field: str | None, positive: Sequence[str]
) -> list[Feature]:
    """The features whose `field` is one of `positive`, in any letter case; without it, all."""
    features = [feature for feature in features if kind_of(feature) not in ("trace", "coverage")]
    if field is None:
        for graded in ("damage_gra", "grading", "damage"):
            if len({str(feature["properties"].get(graded)) for feature in features}) > 1:
                raise InputError(f"{path}: is graded; choose with --field {graded} --positive …")
        return features
    values = [str(feature["properties"].get(field)).casefold() for feature in features]
    wanted = {value.strip().casefold() for value in positive}
    if features and not wanted & set(values):
        found = ", ".join(sorted(set(values))[:8])
        raise InputError(f"{path}: no {field} is {' or '.join(positive)}; it has {found}")
    return [feature for feature, value in zip(features, values, strict=True) if value in wanted]
