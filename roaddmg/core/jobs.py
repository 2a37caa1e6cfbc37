"""A job's share of the work and of the machine."""

import hashlib
import json
import math
import os
from pathlib import Path
from typing import NamedTuple

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


class Shard(NamedTuple):
    """Job `number`, from 0, of `total`."""

    number: int = 0
    total: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        number, _, total = (part.strip() for part in text.partition("/"))
        if not (number.isdecimal() and total.isdecimal() and int(number) < int(total)):
            raise ValueError(f"{text} is not I/N with I from 0 to N-1")
        return cls(int(number), int(total))

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


WHOLE = Shard()


def digest(*values: object) -> str:
    """A short name for JSON values, the same on every machine."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def derive_seed(*values: object) -> int:
    """A seed that depends only on `values`, not on which job asks or in what order."""
    return int(digest(*values)[:8], 16)


def cores() -> int:
    """The cores given to this job, which on a cluster are fewer than the node has."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK")]
    given = (int(limit) for limit in limits if limit.isdecimal())
    return max(1, min([allowed or 1, *given, *_container_cores()]))


def _container_cores() -> list[int]:
    """Docker's --cpus and Kubernetes' limits ration time, and leave every core in sight."""
    try:
        quota, period = _CPU_QUOTA.read_text().split()
    except OSError:
        return []
    return [] if quota == "max" else [math.ceil(int(quota) / int(period))]
