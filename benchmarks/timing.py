"""Timing commands as whole processes, and printing the result as a Markdown table."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from roaddmg.core.jobs import cores

DATA = Path(os.environ.get("ROADDMG_DATA", "data"))
WORK = Path(__file__).parent.parent / "build" / "benchmarks"


class Timing(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    """The most that the processes held together, sampled every 20 ms."""

    def cells(self):
        return f"{self.wall_s:.2f}", f"{self.cpu_s:.2f}", f"{self.peak_mb:,.0f}"


COLUMNS = ("Wall, s", "CPU, s", "Memory, MB")


def timed(*commands, repeats=1):
    """Run roaddmg commands joined by pipes; of several repeats, the median by wall time."""
    return sorted(_timed_once(commands) for _ in range(repeats))[repeats // 2]


def _timed_once(commands):
    before, start, processes = os.times(), time.perf_counter(), []
    for command in commands:
        upstream = processes[-1].stdout if processes else None
        processes.append(
            subprocess.Popen(
                [sys.executable, "-m", "roaddmg", "-q", *map(str, command)],
                stdin=upstream or subprocess.DEVNULL,
                stdout=subprocess.DEVNULL if command is commands[-1] else subprocess.PIPE,
            )
        )
        if upstream:
            upstream.close()
    with ThreadPoolExecutor(1) as watcher:
        peak = watcher.submit(_peak_bytes, processes)
        codes = [process.wait() for process in processes]
        wall_s, after = time.perf_counter() - start, os.times()
    if any(codes):
        sys.exit(f"failed: {' | '.join(' '.join(map(str, command)) for command in commands)}")
    return Timing(wall_s, sum(after[2:4]) - sum(before[2:4]), peak.result() / 1e6)


def _peak_bytes(processes):
    peak = 0
    while running := [process for process in processes if process.returncode is None]:
        with suppress(psutil.Error):
            held = (psutil.Process(process.pid).memory_info().rss for process in running)
            peak = max(peak, sum(held))
        time.sleep(0.02)
    return peak


def print_header(*columns):
    print(f"Cores: {cores()}. Load before starting: {os.getloadavg()[0]:.1f}.\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
