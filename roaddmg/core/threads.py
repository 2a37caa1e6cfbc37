"""Sharing work among the job's cores. It pays where numpy, GEOS or OpenCV do that work."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from roaddmg.core.jobs import cores

Item = TypeVar("Item")
Result = TypeVar("Result")
Element = TypeVar("Element", bound=np.generic)


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map`. The calls must share no prepared geometry, whose index GEOS builds on first use."""
    if min(len(items), cores()) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(function, items))


def batches_of(array: NDArray[Element], size: int) -> list[NDArray[Element]]:
    """An empty array is one empty batch, so that results can always be concatenated."""
    return np.split(array, range(size, len(array), size))
