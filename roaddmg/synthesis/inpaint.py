"""`inpaint`: paint damage into each sample's mask, and screen the result."""

import logging
from collections import Counter
from functools import partial

import cv2
import numpy as np

from roaddmg.core.errors import InputError
from roaddmg.core.features import Feature
from roaddmg.core.files import StrPath
from roaddmg.core.jobs import WHOLE, Shard, derive_seed
from roaddmg.core.sample_folder import SampleFolder, inherited_shard, job_for
from roaddmg.core.samples import LABELS, Pixels, plane_of, read_image, with_properties
from roaddmg.synthesis.painter import Canvas, Painter
from roaddmg.synthesis.screening import measure

_log = logging.getLogger(__name__)


def inpaint(
    samples: list[Feature],
    output: StrPath,
    painter: Painter,
    *,
    seed: int = 0,
    shard: Shard = WHOLE,
) -> list[Feature]:
    """Fill the folder `output`, and return its samples; screening marks failures `rejected`."""
    if not samples and shard == WHOLE:
        raise InputError("the input has no samples; if it is an empty shard, give its --shard too")
    for sample in samples:
        if not sample["properties"].get("mask"):
            raise InputError(f"{sample['properties']['image']}: has no damage mask; run mask first")
    settings = {"command": "inpaint", "seed": seed, **painter.settings}
    folder = SampleFolder(output, settings, inherited_shard(samples, shard))
    jobs = [job_for(sample) for sample in samples if folder.takes(sample["properties"]["source"])]
    paint = partial(_paint_batch, folder, painter, seed)
    painted = folder.fill_in_batches(jobs, paint, painter.batch_size, painter.threads)
    reasons = Counter(filter(None, (sample["properties"]["rejected"] for sample in painted)))
    _log.info("%s: %d samples, %d rejected", output, len(painted), reasons.total())
    for reason, count in reasons.most_common():
        _log.info("%d rejected for %s", count, reason)
    return painted


def _paint_batch(
    folder: SampleFolder, painter: Painter, seed: int, samples: list[Feature]
) -> list[list[Feature]]:
    canvases = [_canvas(sample, seed) for sample in samples]
    damaged = [canvas for canvas in canvases if canvas.mask.any()]
    generated = iter(painter.paint(damaged) if damaged else ())
    return [
        [_saved(folder, sample, canvas, next(generated) if canvas.mask.any() else None)]
        for sample, canvas in zip(samples, canvases, strict=True)
    ]


def _original(sample: Feature) -> str:
    return str(sample["properties"].get("original") or sample["properties"]["image"])


def _canvas(sample: Feature, seed: int) -> Canvas:
    properties = sample["properties"]
    image = read_image(_original(sample))
    mask = plane_of(sample, "mask", image.shape) > 0
    rng = np.random.default_rng(derive_seed("inpaint", properties["seed"], seed))
    return Canvas(image, mask, properties["resolution_m"], rng)


def _saved(
    folder: SampleFolder, sample: Feature, canvas: Canvas, generated: Pixels | None
) -> Feature:
    properties = sample["properties"]
    name = properties["name"]
    planes = {key: properties[key] for key in (*LABELS, "prior", "mask") if properties.get(key)}
    sample = with_properties(
        sample, **folder.copy(name, **planes), original=_original(sample), rejected=None
    )
    sample["properties"].pop("reviewed", None)
    if generated is None:
        return with_properties(sample, **folder.copy(name, image=_original(sample)))
    measures = measure(canvas.image, generated, canvas.mask)
    cv2.copyTo(generated, canvas.mask.view(np.uint8), canvas.image)
    files = folder.write(name, image=canvas.image)
    return with_properties(sample, **files, **measures._asdict(), rejected=measures.failure())
