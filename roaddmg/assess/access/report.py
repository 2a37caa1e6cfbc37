"""What `access` found, in a few lines of text and as a map style."""

from collections import Counter
from itertools import groupby, islice

from roaddmg.assess.access.ranking import RANK_FIELDS
from roaddmg.assess.access.reach import Access
from roaddmg.assess.access.routes import REACHES
from roaddmg.core.features import Feature
from roaddmg.geo.places import list_places
from roaddmg.geo.styles import Style

REACH_STYLE = Style(
    "reach",
    dict(zip(REACHES, ("#1a9850", "#9c9c9c", "#7b3294", "#4575b4", "#ff0000"), strict=True)),
    bold=("cut off", "blocked"),
    dashed=("unknown",),
)

_STEPS_SHOWN = 10


def format_access(access: Access) -> str:
    lines = [", ".join(f"{m / 1000:,.2f} km {reach}" for reach, m in access.totals_m.items())]
    if access.places:
        counts = Counter(place["properties"]["reach"] for place in access.places)
        lines.append("places: " + ", ".join(f"{counts[reach]:,} {reach}" for reach in REACHES))
    if access.ranking:
        lines.append("rank  clear m  reconnects m  places  rejoins m  where")
        steps = groupby(access.ranking, lambda piece: piece["properties"]["clear_rank"])
        lines += (_row(list(pieces)) for _, pieces in islice(steps, _STEPS_SHOWN))
        if (more := access.ranking[-1]["properties"]["clear_rank"] - _STEPS_SHOWN) > 0:
            lines.append(f"and {more:,} more; --ranking FILE writes them all")
    return "\n".join(lines)


def _row(pieces: list[Feature]) -> str:
    values = (pieces[0]["properties"][field] for field in RANK_FIELDS)
    return "{:4}  {:7,.0f}  {:12,.0f}  {:6,}  {:9,.0f}  {}".format(
        *values, list_places(pieces, ", then ")
    )
