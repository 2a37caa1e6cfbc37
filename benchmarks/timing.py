"""Timing commands as whole processes, and printing the result as a Markdown table."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from roaddmg.core.jobs import cores

DATA = Path(os.environ.get("ROADDMG_DATA", "data"))
WORK = Path(__file__).parent.parent / "build" / "benchmarks"

# Linux carries a process's peak memory over exec, so a large parent would inflate the figure.
_MEASURE = (
    "import resource, subprocess, sys;"
    "code = subprocess.call(sys.argv[2:]);"
    "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss;"
    "open(int(sys.argv[1]), 'w').write(f'{peak}\\n');"
    "sys.exit(code)"
)


class Timing(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    """The sum of each process's peak, which is more than they ever hold at once."""

    def cells(self):
        return f"{self.wall_s:.2f}", f"{self.cpu_s:.2f}", f"{self.peak_mb:,.0f}"


COLUMNS = ("Wall, s", "CPU, s", "Memory, MB")


def timed(*commands, output=os.devnull, repeats=1):
    """Run roaddmg commands joined by pipes; of several repeats, the median by wall time."""
    return sorted(_timed_once(commands, output) for _ in range(repeats))[repeats // 2]


def _timed_once(commands, output):
    peaks, report = os.pipe()
    before, start, processes = os.times(), time.perf_counter(), []
    with open(output, "wb") as last:
        for command in commands:
            words = [sys.executable, "-m", "roaddmg", "-q", *map(str, command)]
            upstream = processes[-1].stdout if processes else None
            processes.append(
                subprocess.Popen(
                    [sys.executable, "-S", "-c", _MEASURE, str(report), *words],
                    stdin=upstream or subprocess.DEVNULL,
                    stdout=last if command is commands[-1] else subprocess.PIPE,
                    pass_fds=[report],
                )
            )
            if upstream:
                upstream.close()
        codes = [process.wait() for process in processes]
    wall_s, after = time.perf_counter() - start, os.times()
    os.close(report)
    with open(peaks) as lines:
        peak_mb = sum(map(int, lines)) / (1024**2 if sys.platform == "darwin" else 1024)
    if any(codes):
        sys.exit(f"failed: {' | '.join(' '.join(map(str, command)) for command in commands)}")
    return Timing(wall_s, sum(after[2:4]) - sum(before[2:4]), peak_mb)


def print_header(*columns):
    print(f"Cores: {cores()}. Load before starting: {os.getloadavg()[0]:.1f}.\n")
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
