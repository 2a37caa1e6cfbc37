"""Road scores for people: a table and a figure."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely

from roaddmg.assess.metrics import ranked_totals, shown
from roaddmg.assess.scoring import ERROR_STYLE, Verdicts
from roaddmg.core.errors import OutputError, require
from roaddmg.core.files import atomic_path

_ROWS = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "f1_flagging_all": "F1 of flagging every road",
    "mcc": "MCC",
    "ap": "average precision",
    "damaged_share": "share damaged",
}
_REASONS = {
    "railway_or_runway": "railways and runways",
    "not_analysed_in_reference": "not analysed in the reference",
    "no_predicted_road": "no predicted road within 5 m",
    "not_analysed_in_prediction": "not analysed in the prediction",
    "possibly_damaged": "Possibly damaged in the reference",
}
_PLOT_ENDINGS = (".png", ".svg", ".pdf", ".jpg")


def format_road_scores(scores: dict[str, Any]) -> str:
    length, feature = scores["by_length"], scores["by_feature"]
    table = [
        ("", "by length", "by feature"),
        *((label, shown(length[key]), shown(feature[key])) for key, label in _ROWS.items()),
        ("scored", f"{length['km']:.2f} km", feature["features"]),
        ("of which damaged", f"{length['damaged_km']:.2f} km", feature["damaged_features"]),
    ]
    lines = [f"{label:<26}{left:>12}{right:>12}" for label, left, right in table]
    left_out = {_REASONS[reason]: km for reason, km in scores["left_out_km"].items() if km >= 0.005}
    lines += ["", f"Left out: {sum(scores['left_out_km'].values()):.2f} km of the reference"]
    lines += [f"{km:10.2f} km  {reason}" for reason, km in left_out.items()]
    if (share := scores["damaged_share_analysed"]) is not None:
        lines.append(f"Analysed: {share:.1%} of the reference's damaged length")
    if where := scores["unlisted_roads_undamaged"]:
        lines.append(
            f"The reference lists only damaged roads: the other analysed roads {where} "
            "count as undamaged"
        )
    if points := scores["blocked_points"]:
        lines.append(
            "Blocked-road points: {on_flagged_road} of {total} lie on a flagged road "
            "({on_analysed_road} on an analysed road)".format(**points)
        )
    return "\n".join(lines)


def check_plot(path: Path) -> None:
    require("plot", "matplotlib")
    if path.suffix.lower() not in _PLOT_ENDINGS:
        raise OutputError(f"{path}: is not a picture's name; end it in {', '.join(_PLOT_ENDINGS)}")


def plot_road_scores(verdicts: Verdicts, scores: dict[str, Any], path: Path) -> None:
    """A map of the hits, misses and false alarms, beside the precision-recall curve by length."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 6), layout="constrained")
    streets, curve = figure.subplots(1, 2, width_ratios=(3, 2))
    _draw_map(streets, verdicts)
    _draw_curve(curve, verdicts, scores["by_length"])
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=130)


def _draw_map(axes: Any, verdicts: Verdicts) -> None:
    spans, scored = verdicts.spans, verdicts.scored
    corner = spans.ruler.points_at(spans.starts[scored]).min(axis=0)
    layers = {"clear in both": scored & ~verdicts.damaged & ~verdicts.flagged} | verdicts.outcomes()
    for name, where in layers.items():
        lines = spans.ruler.cut(spans.starts[where], spans.ends[where])
        points, line = shapely.get_coordinates(lines, return_index=True)
        # One broken line draws far faster than many whole ones.
        path = np.insert(
            (points - corner) / 1000, np.flatnonzero(np.diff(line)) + 1, np.nan, axis=0
        )
        axes.plot(
            *path.T,
            color=ERROR_STYLE.colours.get(name, "#bbbbbb"),
            linewidth=2 if name in ERROR_STYLE.bold else 0.6,
            label=f"{name}, {spans.lengths_m[where].sum() / 1000:.2f} km",
        )
    axes.set(xlabel="km east", ylabel="km north", title="The reference's scored roads")
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=4, frameon=False)


def _draw_curve(axes: Any, verdicts: Verdicts, scores: dict[str, Any]) -> None:
    spans, scored = verdicts.spans, verdicts.scored
    hits, alarms = ranked_totals(
        verdicts.damaged[scored], spans.confidence[scored], spans.lengths_m[scored]
    )
    if hits[-1]:
        precision = hits / (hits + alarms)
        label = f"ranked by confidence, AP {shown(scores['ap'])}"
        axes.step(np.append(0, hits / hits[-1]), np.append(precision[0], precision), label=label)
    if scores["precision"] is not None and scores["recall"] is not None:
        label = f"as graded, F1 {shown(scores['f1'])}"
        axes.plot(scores["recall"], scores["precision"], "ko", label=label)
    label = f"flagging every road, F1 {shown(scores['f1_flagging_all'])}"
    axes.axhline(scores["damaged_share"], color="grey", linestyle="--", label=label)
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02), title="By length")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), frameon=False)
