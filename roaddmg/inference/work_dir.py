"""Finished blocks on disk, so that a job which was killed redoes only the others."""

import logging
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import shapely

from roaddmg.core.errors import OutputError
from roaddmg.core.files import atomic_path, check_output
from roaddmg.core.jobs import digest
from roaddmg.inference.analysis import BlockResult, Findings
from roaddmg.inference.blocks import Block
from roaddmg.inference.engines import Results
from roaddmg.inference.plan import Plan
from roaddmg.inference.scene import change_stamps

_SHAPES = ("damage", "traces", "seen")

_log = logging.getLogger(__name__)


def prepare_work_dir(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{folder}: cannot be made ({error.strerror}); choose another") from error
    check_output(folder / "block")


def resumed(
    folder: Path, plan: Plan, blocks: Sequence[Block], run: Callable[[Sequence[Block]], Results]
) -> Results:
    """Results from `folder`, then from `run`. Each run has a subfolder, which its shards share."""
    images = [source.image for source in plan.sources + plan.before]
    folder /= digest(plan.run, change_stamps(images))
    prepare_work_dir(folder)
    missing = []
    for block in blocks:
        if result := _load(folder / f"{block.number}.npz"):
            yield block, result
        else:
            missing.append(block)
    if len(missing) < len(blocks):
        _log.info("%s: reused %d of %d blocks", folder, len(blocks) - len(missing), len(blocks))
    for block, result in run(missing):
        _save(folder / f"{block.number}.npz", result)
        yield block, result


def _save(path: Path, result: BlockResult) -> None:
    arrays = result.findings._asdict()
    for name in _SHAPES:
        arrays[name] = np.frombuffer(shapely.GeometryCollection(list(arrays[name])).wkb, np.uint8)
    with atomic_path(path) as draft:
        np.savez_compressed(draft, probabilities=result.probabilities, **arrays)


def _load(path: Path) -> BlockResult | None:
    """None if it is missing, or torn as after a power cut."""
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file))
        for name in _SHAPES:
            arrays[name] = shapely.get_parts(shapely.from_wkb(arrays[name].tobytes()))
        probabilities = arrays.pop("probabilities")
    except (OSError, ValueError, KeyError, EOFError, BadZipFile, zlib.error):
        return None
    return BlockResult(Findings(**arrays), probabilities)
