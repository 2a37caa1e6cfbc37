"""Progress bars, on a terminal only."""

import logging
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], unit: str, total: int | None = None) -> Iterable[T]:
    quiet = not logging.getLogger("roaddmg").isEnabledFor(logging.INFO)
    return tqdm(items, total=total, unit=unit, leave=False, disable=True if quiet else None)
