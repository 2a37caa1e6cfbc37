"""The work of `score`: roads, frames or pixels, by what the input holds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from roaddmg.assess.comparison import compare
from roaddmg.assess.findings import Supplements, read_findings
from roaddmg.assess.frame_scores import format_frame_scores, score_frames
from roaddmg.assess.pixels import format_pixel_scores, holds_pixels, score_model, score_pixels
from roaddmg.assess.reference import read_reference
from roaddmg.assess.score_report import check_plot, format_road_scores, plot_road_scores
from roaddmg.assess.scoring import ERROR_STYLE, Possibly, error_features, judge, score_roads
from roaddmg.assess.vectorizing import vectorize
from roaddmg.core.errors import InputError
from roaddmg.core.features import by_kind
from roaddmg.core.files import StrPath, check_output
from roaddmg.core.samples import read_samples, streams_in
from roaddmg.geo.vectors import check_stream_output, write_stream


class Report(NamedTuple):
    scores: dict[str, Any]
    table: str


def evaluate(
    sources: Sequence[StrPath],
    gt: Path,
    given: Supplements | None = None,
    *,
    layer: str | None = None,
    field: str | None = None,
    positive: Sequence[str] = (),
    possibly: Possibly = "ignore",
    errors: Path | None = None,
    plot: Path | None = None,
) -> Report:
    """Score `sources` against `gt`. For roads, also write a layer of `errors` and a `plot`."""
    given = given or Supplements()
    inputs = [*sources, gt, given.roads, given.coverage]
    check_stream_output(errors, inputs)
    if plot:
        check_plot(plot)
        check_output(plot, inputs)
    if not gt.exists():
        raise InputError(f"{gt}: No such file or directory; check the path")

    if _are_pixels(sources, gt):
        _refuse_road_outputs(errors or plot)
        scores = score_pixels(sources, gt)
        return Report(scores, format_pixel_scores(scores))

    features = read_findings(sources, given)
    kinds = by_kind(features)
    if kinds["sample"]:
        raise InputError(f"{gt}: samples need samples or label rasters as --gt, or a --model")
    if kinds["frame"] and not kinds["road"]:
        _refuse_road_outputs(errors or plot)
        scores = score_frames(kinds["frame"], gt)
        return Report(scores, format_frame_scores(scores))

    reference = read_reference(gt, layer=layer, field=field, positive=positive)
    verdicts = judge(
        compare(vectorize(features) if kinds["frame"] else features, reference), possibly
    )
    scores = score_roads(verdicts)
    if errors:
        write_stream(error_features(verdicts), errors, style=ERROR_STYLE)
    if plot:
        plot_road_scores(verdicts, scores, plot)
    return Report(scores, format_road_scores(scores))


def evaluate_model(
    sources: Sequence[StrPath], model: StrPath, *, split: str = "test", device: str = "auto"
) -> Report:
    """Score what a model makes of samples against their own labels."""
    scores = score_model(read_samples(sources), model, split=split, device=device)
    return Report(scores, format_pixel_scores(scores))


def _are_pixels(sources: Sequence[StrPath], gt: Path) -> bool:
    def is_labels(path: Path) -> bool:
        # Looking into a pipe would use it up.
        return (path.is_file() or path.is_dir()) and holds_pixels(path)

    # A plain folder of pictures may as well hold the labelled photos that frames are scored by.
    ambiguous = gt.is_dir() and not streams_in(gt)
    return is_labels(gt) and (not ambiguous or all(is_labels(Path(path)) for path in sources))


def _refuse_road_outputs(path: Path | None) -> None:
    if path:
        raise InputError(
            f"{path}: --errors and --plot map roads, and the input has none; omit them"
        )
