"""Where a training process runs: its device, its precision and its place under `torchrun`."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed

from roaddmg.core.jobs import Shard, cores
from roaddmg.models.runtime import choose_device


@dataclass
class Process:
    device: torch.device
    share: Shard
    signalled: int = 0
    """The signal that asked it to stop, if any."""

    @property
    def leads(self) -> bool:
        return self.share.number == 0

    @property
    def half(self) -> torch.dtype | None:
        """The type for mixed precision, where the hardware makes that faster."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
            return torch.bfloat16 if native else torch.float16
        fast = self.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        return torch.bfloat16 if fast else None

    def agree(self, loss: float) -> tuple[float, int]:
        """The mean loss, and the signal that any process has had, so that all act together."""
        if self.share.total == 1:
            return loss, self.signalled
        values = torch.tensor([loss, self.signalled], device=self.device)
        gathered = [torch.empty_like(values) for _ in range(self.share.total)]
        distributed.all_gather(gathered, values)
        losses, signals = torch.stack(gathered).T
        return losses.mean().item(), int(signals.max())


@contextmanager
def training_process(device: str) -> Iterator[Process]:
    """While this lasts, SIGTERM and Ctrl-C set `signalled`, so that a step is never half done."""
    share = Shard(int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))
    process = Process(torch.device(choose_device(device)), share)
    if process.device.type == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    torch.set_num_threads(cores())
    if share.total > 1:
        distributed.init_process_group("nccl" if process.device.type == "cuda" else "gloo")
    in_main = threading.current_thread() is threading.main_thread()
    handlers = {
        number: signal.signal(number, lambda got, _: setattr(process, "signalled", got))
        for number in ((signal.SIGTERM, signal.SIGINT) if in_main else ())
    }
    try:
        yield process
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if share.total > 1:
            distributed.destroy_process_group()
