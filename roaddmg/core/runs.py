"""Checks that the runs of `predict` in a stream, and sequences of graded roads, are whole."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from itertools import islice, pairwise
from typing import Any

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature, is_graded, kind_of, make_feature, nested
from roaddmg.core.jobs import Shard
from roaddmg.core.stream import Part

log = logging.getLogger(__name__)

_REMEDY = "or pass --partial to take what is missing as Not Analysed"
_NUMBER = "roaddmg_number"


def check_end_mark(part: Part, name: str, *, partial: bool, covered: bool) -> None:
    """Refuse a run without its coverage; with `partial`, end it with one that saw nothing.

    `covered` says that the coverage is given separately, as for another tool's patches.
    """
    if _has_ended(part, covered):
        return
    if not partial:
        raise InputError(
            f"{name}: has no coverage at its end, so the run was cut short or filtered; "
            f"run it again, give another tool's patches a --coverage FILE, {_REMEDY}"
        )
    part.features.append(unfinished_coverage())


def numbered(features: Iterable[Feature]) -> Iterable[Feature]:
    """Graded roads have no coverage to end them, so in a sequence each says which it is."""
    if not isinstance(features, list) or not any(map(is_graded, features)):
        return features
    return (feature | {_NUMBER: [n, len(features)]} for n, feature in enumerate(features, 1))


def check_numbers(part: Part, name: str, *, partial: bool) -> None:
    """Refuse numbers that run from 1 and stop short. Those with gaps were filtered on purpose."""
    if part.closed:
        return
    numbers = [feature.pop(_NUMBER, None) for feature in part.features]
    # Where a sequence starts again, the one before it has ended.
    firsts = [i for i, each in enumerate(numbers) if isinstance(each, list) and each[:1] == [1]]
    for first, end in pairwise([*firsts, len(numbers)]):
        count, total = end - first, numbers[first][-1]
        if total != count and numbers[first:end] == [[n + 1, total] for n in range(count)]:
            problem = f"{name}: stops after feature {count} of {total!r:.20}"
            if not partial:
                raise InputError(f"{problem}; write it again, or pass --partial if that is meant")
            log.warning("%s", problem)


def unfinished_coverage() -> Feature:
    return make_feature("coverage", None, partial=True)


def check_shards(coverages: list[Feature], name: str, *, partial: bool) -> None:
    """Refuse runs with a shard repeated or missing; with `partial`, mark the latter."""
    runs = defaultdict(list)
    for coverage in coverages:
        if coverage["properties"].get("shard") is not None:
            runs[coverage["properties"].get("run")].append(coverage["properties"])
    for run, members in runs.items():
        shards = Counter(Shard.parse(member["shard"]) for member in members)
        (commonest, repeats), total = shards.most_common(1)[0], max(s.total for s in shards)
        if run is None and total == 1:
            continue
        if repeats > 1:
            raise InputError(f"{name}: shard {commonest} of run {run} is repeated; name it once")
        if any(shard.total != total for shard in shards):
            raise InputError(
                f"{name}: run {run} is split in different ways ({_listed(shards)}); "
                "name the shards of one split only"
            )
        if len(shards) == total:
            continue
        if not partial:
            missing = (Shard(i, total) for i in range(total) if Shard(i, total) not in shards)
            raise InputError(
                f"{name}: run {run} is missing shard {_listed(missing)}; "
                f"name all {total}, made with the same inputs and settings, {_REMEDY}"
            )
        for member in members:
            member["partial"] = True
    if any(coverage["properties"].get("partial") for coverage in coverages):
        log.warning("%s: the run is partial; what it lacks is Not Analysed", name)


def restore_types(features: list[Feature], name: str) -> None:
    """Undo what a table format did to a stream, and check the properties that steer commands."""
    _drop_columns_of_other_kinds(features)
    for feature in features:
        properties = feature["properties"]
        kind = kind_of(feature)
        for field, form, is_nested, read in _TYPES.get(kind, ()):
            if properties.get(field) is None:
                continue
            try:
                properties[field] = read(nested(feature, field) if is_nested else properties[field])
            except (InputError, ValueError, TypeError, LookupError, OverflowError) as error:
                raise InputError(
                    f"{name}: a {kind} has the invalid {field} {properties[field]!r:.40}; "
                    f"make it {form}, or remove that property"
                ) from error


def _has_ended(part: Part, covered: bool) -> bool:
    marks = [feature for feature in part.features if _is_from_predict(feature)]
    kinds = [feature["properties"]["kind"] for feature in marks]
    if not marks or (covered and (part.closed or "road" not in kinds)):
        return True
    if part.closed:
        return "coverage" in kinds
    return kinds[-1] == "coverage" and not _starts_again(marks)


def _starts_again(marks: list[Feature]) -> bool:
    """Whether a sequence's first road comes again before a coverage: a cut run, then another."""
    first = None
    for feature in marks:
        if feature["properties"]["kind"] == "coverage":
            first = None
        elif feature == first and "source_id" in feature["properties"]:
            return True
        elif first is None:
            first = feature
    return False


def _is_from_predict(feature: Feature) -> bool:
    kind = feature["properties"].get("kind")
    return kind in ("damage", "trace", "coverage") or (kind == "road" and not is_graded(feature))


def _listed(shards: Iterable[Shard]) -> str:
    names = [str(shard) for shard in islice(shards, 9)]
    return ", ".join(names[:8]) + (" and more" if len(names) > 8 else "")


def _drop_columns_of_other_kinds(features: list[Feature]) -> None:
    """A table gives every feature every column, so roads come back with a null `run`."""
    if not any(feature["properties"].get("run", "") is None for feature in features):
        return
    used: dict[str, set[str]] = defaultdict(set)
    for feature in features:
        values = feature["properties"]
        used[str(values.get("kind"))].update(k for k, value in values.items() if value is not None)
    anywhere = set().union(*used.values())
    foreign = {kind: anywhere - names for kind, names in used.items()}
    for feature in features:
        for column in foreign[str(feature["properties"].get("kind"))]:
            feature["properties"].pop(column, None)


def _share(value: Any) -> float:
    if not 0 <= float(value) <= 1:
        raise ValueError(value)
    return float(value)


def _pair(value: Any) -> list[float]:
    east, north = map(float, value)
    return [east, north]


def _box(value: Any) -> list[float]:
    return _pair(value[:2]) + _pair(value[2:])


# For each kind: a property, what it must be, whether a table holds it as JSON, and its reader.
_CONFIDENCE = ("confidence", "a number, 0–1", False, _share)
_SHIFT = ("shift_m", "[east, north]", True, _pair)
_TYPES: dict[str | None, tuple[tuple[str, str, bool, Callable[[Any], Any]], ...]] = {
    "road": (_SHIFT,),
    "damage": (_CONFIDENCE,),
    "trace": (_CONFIDENCE,),
    "coverage": (
        ("run", "text", False, str),
        ("shard", "I/N", False, lambda value: str(Shard.parse(str(value)))),
        ("images", "a list", True, list),
        _SHIFT,
        ("image_shifts_m", "a list of [east, north]", True, lambda rows: list(map(_pair, rows))),
        ("image_bounds", "a list of boxes", True, lambda rows: list(map(_box, rows))),
        ("thresholds", "an object", True, dict),
        ("grid", "an object", True, dict),
    ),
}
