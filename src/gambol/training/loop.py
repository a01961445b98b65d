"""The one training loop: devices, processes, checkpoints and logs. An objective gives the loss."""

import copy
import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, PartialState
from accelerate.utils import broadcast_object_list
from rich.console import Console
from rich.progress import Progress, TextColumn
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from gambol.errors import GambolError
from gambol.files import replacing, write_bytes
from gambol.modelfile import RUN_MODEL_NAME, ModelFile
from gambol.networks.base import Network
from gambol.networks.torch_files import load_torch_file
from gambol.training.config import Training, as_toml
from gambol.training.dataset import Item
from gambol.training.optimisers import (
    has_fast_bf16,
    make_optimisers,
    set_learning_rate,
    update_average,
)
from gambol.training.previews import write_preview

FORMAT_VERSION = 3  # 1 has no outline, and 2 no attention_only_layers
CHECKPOINT_NAME = "checkpoint.pt"
_LOG_EVERY_UPDATES = 20


class Objective(ABC):
    """What is learned. `state` holds any modules of its own that a checkpoint must keep."""

    name: str
    state: nn.Module = nn.Module()
    examples: Sequence[Item] = ()  # what the previews show

    @abstractmethod
    def loss(self, network: nn.Module, rng: np.random.Generator, rows: slice) -> tuple[Tensor, int]:
        """The summed loss of some `rows` of the batch that `rng` draws, and that batch's size."""

    def validate(self, network: Network) -> float | None:
        return None

    def after_update(self, network: Network) -> None:  # noqa: B027
        pass


def read_checkpoint(folder: Path) -> dict[str, Any] | None:
    """The main process's checkpoint, for every process: machines may not share a disk."""
    main = PartialState(cpu=_only_cpu()).is_main_process
    checkpoint: dict[str, Any] | None = broadcast_object_list(
        [_read(folder / CHECKPOINT_NAME) if main else None]
    )[0]
    return checkpoint


def _read(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    checkpoint = load_torch_file(path)
    if checkpoint.get("format") not in range(1, FORMAT_VERSION + 1):
        raise GambolError(
            f"{path} is not a checkpoint of this gambol; a newer one may have made it"
        )
    return checkpoint


def _only_cpu() -> bool:
    """Accelerate joins CPU processes only when told that there is no GPU, and Apple's never."""
    return (
        not torch.accelerator.is_available()
        or (torch.mps.is_available() and int(os.environ.get("WORLD_SIZE", 1)) > 1)
        or os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true"
    )


def training_device() -> torch.device:
    """CUDA or Apple's GPU if there is one."""
    device: torch.device = PartialState(cpu=_only_cpu()).device
    return device


def autocast(training: Training, device: torch.device) -> torch.autocast:
    enabled = training.mixed_precision == "bf16" or (
        training.mixed_precision == "auto" and has_fast_bf16(device)
    )
    return torch.autocast(device.type, torch.bfloat16, enabled)


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C or a polite kill lets the update finish and be saved; a second one does not."""
    requested, previous = threading.Event(), dict[int, Any]()

    def request(number: int, _: object) -> None:
        requested.set()
        signal.signal(number, previous[number])

    if threading.current_thread() is threading.main_thread():
        previous = {
            number: signal.signal(number, request) for number in (signal.SIGINT, signal.SIGTERM)
        }
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class Trainer:
    def __init__(
        self,
        folder: Path,
        model: ModelFile,
        network: Network,
        objective: Objective,
        training: Training,
    ) -> None:
        self.folder, self.model, self.objective, self.training = folder, model, objective, training
        self.accelerator = Accelerator(
            cpu=_only_cpu(),
            mixed_precision="no",  # ours is bf16 autocast, which needs no loss scaling
            kwargs_handlers=[DistributedDataParallelKwargs(broadcast_buffers=False)],
        )
        self.network = network.to(self.accelerator.device).train()
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        if training.compile:
            for module in (self.network, *objective.state.children()):
                if isinstance(module, Network):
                    module.compile_denoiser()
        self.optimisers = make_optimisers(self.network, training)
        self.update, self.seconds = 0, 0.0
        self._parallel = self.accelerator.prepare(self.network)

    def _parts(self) -> dict[str, Any]:
        optimisers = {
            f"optimiser{index}": optimiser for index, optimiser in enumerate(self.optimisers)
        }
        return {
            "network": self.network,
            "average": self.average,
            "state": self.objective.state,
            **optimisers,
        }

    def restore(self, checkpoint: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(checkpoint[name])
        self.update, self.seconds = checkpoint["update"], checkpoint["seconds"]

    def trained_model(self) -> ModelFile:
        weights = {name: tensor.cpu().numpy() for name, tensor in self.average.state_dict().items()}
        leg = {
            "objective": self.objective.name,
            "updates": self.update,
            "minutes": round(self.seconds / 60, 1),
        }
        history = self.model.history | {"runs": [*self.model.history.get("runs", []), leg]}
        return replace(self.model, weights=weights, graphs={}, history=history)

    def save(self) -> None:
        settings = asdict(self.model.method) | asdict(self.training)
        checkpoint = {name: part.state_dict() for name, part in self._parts().items()} | {
            "format": FORMAT_VERSION,
            "objective": self.objective.name,
            "settings": settings,
            "statistics": [torch.tensor(self.model.mean), torch.tensor(self.model.deviation)],
            "history": self.model.history,
            "update": self.update,
            "seconds": self.seconds,
        }
        with replacing(self.folder / CHECKPOINT_NAME) as scratch:
            torch.save(checkpoint, scratch)
        write_bytes(self.folder / "used-settings.toml", as_toml(settings).encode())
        # Windows, while someone generates from it; the next save will do.
        with suppress(PermissionError):
            self.trained_model().save(self.folder / RUN_MODEL_NAME)

    def accumulate_gradients(self) -> float:
        """Every process draws the same batch and takes its share of the rows."""
        accelerator, training = self.accelerator, self.training
        rank, processes = accelerator.process_index, accelerator.num_processes
        rng = np.random.default_rng([training.seed, self.update])
        torch.manual_seed(int(rng.integers(2**62)) + rank)
        with autocast(training, accelerator.device):
            total, batch_size = self.objective.loss(
                self._parallel, rng, slice(rank, None, processes)
            )
        loss = total * (processes / batch_size)  # gradients are averaged over the processes
        loss.backward()
        return float(loss.detach())

    def step(self) -> float:
        loss = self.accumulate_gradients()
        norm = nn.utils.clip_grad_norm_(
            self.network.parameters(), self.training.gradient_clip or np.inf
        )
        # Before it can reach the weights and the checkpoint.
        if not np.isfinite(loss + float(norm)):
            raise GambolError(
                f"training diverged at update {self.update}; lower learning_rate and run again"
            )
        set_learning_rate(self.optimisers, self.training, self.update)
        for optimiser in self.optimisers:
            optimiser.step()
            optimiser.zero_grad()
        # The decay starts low, so that a short run's average is not mostly its starting point.
        update_average(
            self.average,
            self.network,
            min(self.training.ema, (1 + self.update) / (10 + self.update)),
        )
        self.objective.after_update(self.network)
        self.update += 1
        return loss

    def _opening(self, minutes: float | None) -> str:
        updates, folder = self.training.updates, self.folder
        if 0 < updates <= self.update:
            return f"{folder} has reached updates = {updates}; to go on, set it higher, or to 0"
        start = (
            f"Resuming {folder} at update {self.update}" if self.update else f"Starting {folder}"
        )
        millions = sum(parameter.numel() for parameter in self.network.parameters()) / 1e6
        limits = [f"{minutes:g} minutes are up"] if minutes else []
        until = " or ".join(limits + [f"update {updates}"] * bool(updates)) or "Ctrl-C"
        return f"{start}: {millions:.1f} M parameters on {self.accelerator.device}, until {until}"

    def run(self, minutes: float | None) -> None:
        """Train until the minutes are up, `updates` is reached, or the user interrupts."""
        main, training = self.accelerator.is_main_process, self.training
        console = Console(stderr=True, quiet=not main, highlight=False)
        console.print(self._opening(minutes), markup=False, soft_wrap=True)
        columns = (*Progress.get_default_columns(), TextColumn("{task.fields[status]}"))
        logs = SummaryWriter(self.folder / "logs", purge_step=self.update + 1) if main else None
        started = saved = time.monotonic()
        first_update, earlier_seconds, losses = self.update, self.seconds, list[float]()
        with (
            Progress(*columns, console=console, refresh_per_second=1) as bar,
            _stop_requests() as stop,
        ):
            task = bar.add_task(self.objective.name.capitalize(), total=1, status="")
            finished = 0 < training.updates <= self.update
            while not finished:
                losses = [*losses[-99:], self.step()]
                now = time.monotonic()
                self.seconds = earlier_seconds + now - started
                by_time = (now - started) / 60 / minutes if minutes else 0
                by_updates = (
                    (self.update - first_update) / (training.updates - first_update)
                    if training.updates
                    else 0
                )
                status = f"update {self.update}, loss {np.mean(losses):.4f}"
                bar.update(task, completed=max(by_time, by_updates), status=status)
                finished = self._any_process(max(by_time, by_updates) >= 1 or stop.is_set())
                if logs and (finished or self.update % _LOG_EVERY_UPDATES == 0):
                    logs.add_scalar(
                        "loss/train", np.mean(losses[-_LOG_EVERY_UPDATES:]), self.update
                    )
                if logs and (finished or now - saved > 60 * training.checkpoint_minutes):
                    self.save()
                    with torch.no_grad(), autocast(training, self.accelerator.device):
                        validation = self.objective.validate(self.average)
                    if validation is not None:
                        logs.add_scalar("loss/validation", validation, self.update)
                        status += f", validation loss {validation:.4f}"
                    write_preview(
                        self.folder,
                        self.trained_model(),
                        self.average,
                        self.objective.examples,
                        self.update,
                    )
                    console.print(f"{self.seconds / 60:.1f} min, {status}")
                    logs.flush()
                    saved = time.monotonic()
        if logs:
            logs.close()

    def _any_process(self, flag: bool) -> bool:
        if flag:
            self.accelerator.set_trigger()
        return bool(self.accelerator.check_trigger())
