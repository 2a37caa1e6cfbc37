"""Scores of graded roads against a reference, by length and by feature."""

from typing import Any, Literal, NamedTuple

import numpy as np

from roaddmg.assess.comparison import NO_ROAD, Comparison
from roaddmg.assess.metrics import Counts, average_precision, ratio
from roaddmg.core.errors import InputError
from roaddmg.core.features import BLOCKING, NOT_ANALYSED, POSSIBLY_DAMAGED, Feature
from roaddmg.geo.frames import describe_extent
from roaddmg.geo.ruler import largest_per, sum_per
from roaddmg.geo.shapes import Flags, geometries_of
from roaddmg.geo.styles import Style

Possibly = Literal["ignore", "damaged", "intact"]

HIT, MISS, FALSE_ALARM = "hit", "miss", "false alarm"
ERROR_STYLE = Style(
    "outcome",
    {HIT: "#009e73", MISS: "#d55e00", FALSE_ALARM: "#0072b2"},
    bold=(HIT, MISS, FALSE_ALARM),
)

_FLAGGED_FEATURE_M = 10.0


class Verdicts(NamedTuple):
    """For each span of a comparison: whether it is scored, and as what."""

    spans: Comparison
    possibly: Possibly
    left_out: dict[str, Flags]
    scored: Flags
    damaged: Flags
    flagged: Flags

    def outcomes(self) -> dict[str, Flags]:
        return {
            HIT: self.scored & self.damaged & self.flagged,
            MISS: self.scored & self.damaged & ~self.flagged,
            FALSE_ALARM: self.scored & ~self.damaged & self.flagged,
        }


def judge(spans: Comparison, possibly: Possibly = "ignore") -> Verdicts:
    reasons = {
        "railway_or_runway": spans.railway,
        "not_analysed_in_reference": spans.truth == NOT_ANALYSED,
        "no_predicted_road": spans.predicted == NO_ROAD,
        "not_analysed_in_prediction": spans.predicted == NOT_ANALYSED,
        "possibly_damaged": (spans.truth == POSSIBLY_DAMAGED) & (possibly == "ignore"),
    }
    scored, left_out = np.full(len(spans.truth), True), {}
    for reason, applies in reasons.items():
        left_out[reason] = scored & applies
        scored = scored & ~applies
    # Roads that a reference doesn't list prove no overlap, unless it says where it looked.
    vouched = (spans.feature < len(spans.reference.lines)) | (spans.reference.area is not None)
    if not (scored & vouched).any():
        raise InputError(
            f"{spans.reference.name}: has no overlap with the analysed roads; it covers "
            f"{describe_extent(spans.reference.lines)}, and they cover {spans.predicted_extent}; "
            "check that both are of one place"
        )
    positive = _positive(possibly)
    damaged = np.isin(spans.truth, positive) & ~spans.railway
    return Verdicts(spans, possibly, left_out, scored, damaged, np.isin(spans.predicted, positive))


def score_roads(verdicts: Verdicts) -> dict[str, Any]:
    """What `roaddmg score --json` prints."""
    spans, scored, damaged = verdicts.spans, verdicts.scored, verdicts.damaged
    km = spans.lengths_m / 1000
    by_length = _scores(
        damaged[scored], verdicts.flagged[scored], spans.confidence[scored], km[scored]
    )
    scores = {
        "by_length": by_length | {"km": km[scored].sum(), "damaged_km": km[scored & damaged].sum()},
        "by_feature": _by_feature(verdicts),
        "left_out_km": {reason: km[where].sum() for reason, where in verdicts.left_out.items()},
        "damaged_share_analysed": ratio(km[scored & damaged].sum(), km[damaged].sum()),
        "possibly": verdicts.possibly,
        "unlisted_roads_undamaged": _unlisted(spans),
        "blocked_points": _blocked_points(verdicts),
    }
    return dict(_rounded(scores))


def error_features(verdicts: Verdicts) -> list[Feature]:
    """The hits, misses and false alarms, as pieces of the reference's lines."""
    spans, features = verdicts.spans, []
    for outcome, where in verdicts.outcomes().items():
        lines = spans.frame.unproject(spans.ruler.cut(spans.starts[where], spans.ends[where]))
        columns = {
            "reference": spans.truth,
            "predicted": spans.predicted,
            "confidence": spans.confidence,
            "length_m": spans.lengths_m.round(2),
        }
        rows = zip(*(column[where].tolist() for column in columns.values()), strict=True)
        for geometry, row in zip(geometries_of(lines), rows, strict=True):
            properties = {"outcome": outcome, **dict(zip(columns, row, strict=True))}
            features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    return features


def _by_feature(verdicts: Verdicts) -> dict[str, Any]:
    spans, scored = verdicts.spans, verdicts.scored
    count = int(spans.feature.max()) + 1

    def metres(where: Any) -> Any:
        return sum_per(spans.feature, spans.lengths_m * where, count)

    kept = metres(scored) >= metres(True) / 2
    if spans.touched is None:
        flagged = metres(scored & verdicts.flagged) > _FLAGGED_FEATURE_M
    else:
        flagged = metres(spans.touched) > 0
    damaged = metres(verdicts.damaged) > 0
    confidence = largest_per(spans.feature, spans.confidence * scored, count)
    return _scores(damaged[kept], flagged[kept], confidence[kept], None) | {
        "features": int(kept.sum()),
        "damaged_features": int(damaged[kept].sum()),
        "rule": "flagged stretch" if spans.touched is None else "patch touches",
    }


def _scores(damaged: Flags, flagged: Flags, confidence: Any, weights: Any) -> dict[str, Any]:
    counts = Counts.of(damaged, flagged, weights)
    return {
        "precision": counts.precision,
        "recall": counts.recall,
        "f1": counts.f1,
        "mcc": counts.mcc,
        "ap": average_precision(damaged, confidence, weights),
        "damaged_share": counts.positive_share,
        "f1_flagging_all": counts.flagging_all.f1,
        **counts._asdict(),
    }


def _unlisted(spans: Comparison) -> str | None:
    if not spans.reference.damaged_only:
        return None
    return "everywhere" if spans.reference.area is None else "in its area"


def _blocked_points(verdicts: Verdicts) -> dict[str, int] | None:
    if not verdicts.spans.points:
        return None
    positive = set(_positive(verdicts.possibly))
    return {
        "total": len(verdicts.spans.points),
        "on_analysed_road": sum(bool(near - {NOT_ANALYSED}) for near in verdicts.spans.points),
        "on_flagged_road": sum(bool(near & positive) for near in verdicts.spans.points),
    }


def _positive(possibly: Possibly) -> tuple[str, ...]:
    return (*BLOCKING, POSSIBLY_DAMAGED) if possibly == "damaged" else BLOCKING


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    return round(float(value), 6) if isinstance(value, float) else value
