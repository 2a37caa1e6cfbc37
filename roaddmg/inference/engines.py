"""Where blocks run: in threads here, or on a Dask cluster."""

import logging
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import (
    FIRST_COMPLETED,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import contextmanager
from functools import partial
from itertools import islice

from roaddmg.core.errors import RoaddmgError, require
from roaddmg.core.jobs import cores
from roaddmg.inference.analysis import BlockResult, analyse_block
from roaddmg.inference.blocks import Block
from roaddmg.inference.plan import Plan
from roaddmg.inference.viewing import Viewer
from roaddmg.models.runtime import GPU_BATCH, choose_device

Results = Generator[tuple[Block, BlockResult], None, None]

_BLOCKS_PER_THREAD = 2
_CLUSTER_BLOCKS_AHEAD = 1024

_log = logging.getLogger(__name__)
_worker_viewers: dict[tuple[str, str], Viewer] = {}
_worker_lock = threading.Lock()


def thread_count(device: str) -> int:
    """One block per core; beside a GPU, enough more to wait as its next batch."""
    return cores() + (0 if device == "cpu" else GPU_BATCH)


@contextmanager
def local_pool(threads: int) -> Iterator[Executor]:
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def run_here(plan: Plan, blocks: Sequence[Block], viewer: Viewer, threads: int) -> Results:
    """Each thread reads, infers and draws polygons for one block, so the three overlap."""
    with local_pool(threads) as pool:
        analyse, ahead = partial(analyse_block, plan, viewer), _BLOCKS_PER_THREAD * threads
        yield from _completed(lambda block: pool.submit(analyse, block), blocks, ahead)


def run_on_dask(plan: Plan, blocks: Sequence[Block], address: str, device: str) -> Results:
    """The workers need roaddmg, and the images under the same paths."""
    require("dask", "distributed")
    from distributed import Client, KilledWorker

    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RoaddmgError(f"{address}: no Dask scheduler answers; check the address") from error
    with client:
        if not client.nthreads():
            _log.warning("%s: has no workers yet; waiting for them", address)
        # As a task, unlike scattered data, the plan outlives any worker that holds it.
        shared = client.submit(_unchanged, plan, pure=False)
        executor = client.get_executor(pure=False)
        submit = partial(executor.submit, _analyse_on_worker, shared, device)
        try:
            yield from _completed(submit, blocks, _CLUSTER_BLOCKS_AHEAD)
        except (KilledWorker, CancelledError) as error:
            raise RoaddmgError(
                f"{address}: the cluster gave up a block ({error}); see its logs, "
                "and rerun with --work-dir to keep what gets done"
            ) from error


def _completed(
    submit: Callable[[Block], Future[BlockResult]], blocks: Sequence[Block], ahead: int
) -> Results:
    """Results as they come, with only `ahead` blocks under way, which bounds the memory."""
    waiting = iter(blocks)
    running: dict[Future[BlockResult], Block] = {}
    while True:
        running |= {submit(block): block for block in islice(waiting, ahead - len(running))}
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


def _unchanged(plan: Plan) -> Plan:
    return plan


def _analyse_on_worker(plan: Plan, device: str, block: Block) -> BlockResult:
    with _worker_lock:
        if (viewer := _worker_viewers.get((plan.run, device))) is None:
            _worker_viewers.clear()
            viewer = _worker_viewers[plan.run, device] = Viewer(plan.model, choose_device(device))
    return analyse_block(plan, viewer, block)
