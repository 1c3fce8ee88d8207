"""The training loop: exact resumption, periodic saves, and the finished checkpoints."""

import math
import os
import time
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from fairseq import metrics
from fairseq.data.iterators import GroupedIterator
from tensorboardX import SummaryWriter

from spa_nmt.common.artefacts import CURVES, STATE, STOP, averaged
from spa_nmt.common.errors import SpaError, check_version
from spa_nmt.common.files import atomic, write_json
from spa_nmt.common.plugins import load_plugin
from spa_nmt.common.progress import Ticker, log
from spa_nmt.kernels.tensors import device_clock
from spa_nmt.models.checkpoint import average_checkpoints, save_checkpoint
from spa_nmt.training.run import Interrupted, Run
from spa_nmt.training.schedule import Schedule
from spa_nmt.training.setup import build_trainer

STATE_VERSION = 1


@dataclass
class Progress:
    """Saved with the weights, so it counts exactly the work that was kept."""

    ranks: int
    first_update: int = 0
    first_epoch: int = 1
    epochs: int = 0
    seconds: float = 0.0
    updates: list[list[float]] = field(
        default_factory=list
    )  # its number from 0, its rate, its loss
    validation: list[list[float]] = field(default_factory=list)  # updates so far, NLL
    devices: list[str] = field(default_factory=list)  # a resumed job may get another kind
    version: int = STATE_VERSION


class Loop:
    def __init__(self, run: Run) -> None:
        self.run, self.folder = run, Path(run.folder)
        self.trainer, self._frozen = build_trainer(run)
        self.leader = self.trainer.data_parallel_rank == 0
        self.accumulated = self.trainer.cfg.optimization.update_freq[0]
        self.progress, self.batches = self._restore()
        self.epoch_updates = math.ceil(
            len(self.batches) * run.schedule.get("epoch_share", 1) / self.accumulated
        )
        self.schedule = Schedule.of(run.schedule, run.schedule["epochs"] * self.epoch_updates)
        self.trainer.lr_scheduler.rate = lambda update: self.schedule(
            update - self.progress.first_update
        )
        self.trainer.lr_step_update()
        self._saved = time.monotonic()
        self._tick = Ticker()
        # After a kill, TensorBoard drops what was logged since the last save.
        first = self.trainer.get_num_updates() + 1
        self._events = (
            SummaryWriter(run.events, purge_step=first, flush_secs=15)
            if self.leader and run.events
            else None
        )

    def _restore(self) -> tuple[Progress, Any]:
        trainer, state = self.trainer, self.folder / STATE
        progress, place = Progress(trainer.data_parallel_world_size), None
        # These files are the job's own, and hold fairseq's objects.
        os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
        if state.exists():
            extra = trainer.load_checkpoint(str(state))
            check_version(str(state), extra["spa"].get("version"), STATE_VERSION)
            if extra["spa"]["ranks"] != progress.ranks:
                raise SpaError(
                    f"{self.folder} was started on {extra['spa']['ranks']} devices and now has {progress.ranks}. "
                    "Give it as many as before, or delete the folder to start it again."
                )
            progress, place = Progress(**extra["spa"]), extra["train_iterator"]
            log.info(f"{self.run.label}: resuming after update {trainer.get_num_updates()}")
        elif self.run.continues:
            before = trainer.load_checkpoint(self.run.continues)["spa"]
            progress.first_update = trainer.get_num_updates()
            progress.first_epoch = before["first_epoch"] + before["epochs"]
        batches = trainer.get_train_iterator(
            progress.first_epoch + progress.epochs, load_dataset=False
        )
        if place:
            batches.load_state_dict(place)
        return progress, batches

    def _save_state(self) -> None:
        self.trainer.consolidate_optimizer()
        if self.leader:
            state = self.trainer.state_dict()
            state["extra_state"].update(
                train_iterator=self.batches.state_dict(), spa=asdict(self.progress)
            )
            with atomic(self.folder / STATE) as partial, partial.open("wb") as out:
                torch.save(state, out)
        self._saved = time.monotonic()

    def _save_if_due(self) -> None:
        stop = torch.tensor(float((self.folder / STOP).exists()), device=self.trainer.device)
        if self.progress.ranks > 1:
            torch.distributed.all_reduce(stop)
        if stop or time.monotonic() - self._saved >= self.run.save_seconds:
            self._save_state()
        if stop:
            if self.progress.ranks > 1:
                torch.distributed.barrier()
            raise Interrupted

    def _step(self, samples: list[Any]) -> dict[str, Any] | None:
        """None if fp16 overflowed, and fairseq has lowered the loss scale instead."""
        try:
            return self.trainer.train_step(samples, raise_oom=True)
        except (AssertionError, RuntimeError) as error:
            if not isinstance(error.__context__, OverflowError):
                raise
            self.trainer.zero_grad()  # fairseq's own handler reaches for a GPU before it does this
            return None

    def _update(self, samples: list[Any]) -> None:
        number, rate = self.trainer.get_num_updates(), self.trainer.get_lr()
        try:
            if (stats := self._step(samples)) is None:
                return
            if not math.isfinite(stats["loss"]):
                raise FloatingPointError
        except (FloatingPointError, StopIteration) as error:
            # fairseq's search for the first NaN fails on a current torch, with StopIteration.
            if not isinstance(error, FloatingPointError) and not isinstance(
                error.__context__, FloatingPointError
            ):
                raise
            (self.folder / "crash.pt").unlink(missing_ok=True)
            raise SpaError(
                f"The loss or its gradient is not finite at update {number + 1} (learning rate {rate:.2g}). "
                "Lower lr, max_lr or mu, or lengthen the warm-up."
            ) from None
        except torch.cuda.OutOfMemoryError:
            raise SpaError(
                "The GPU is out of memory. Lower training.max_tokens; the effective batch stays."
            ) from None
        self.progress.updates.append([number, rate, float(stats["loss"])])
        self._log(number + 1, {"train/loss": float(stats["loss"]), "train/learning_rate": rate})
        if self.leader:
            done = number + 1 - self.progress.first_update
            left = self.progress.seconds / self.progress.ranks * (self.schedule.updates / done - 1)
            self._tick(
                f"{self.run.label}: update {done}/{self.schedule.updates}, loss {stats['loss']:.2f}, "
                f"{left / 60:.1f} min left"
            )

    def _epoch(self) -> None:
        batches = self.batches.next_epoch_itr(shuffle=True).take(
            self.epoch_updates * self.accumulated
        )
        groups = GroupedIterator(batches, self.accumulated)
        self.trainer.begin_epoch(self.batches.epoch)
        self.progress.devices = sorted({*self.progress.devices, self.run.device_name})
        clock = device_clock(self.trainer.device)
        for samples in groups:
            self._update(samples)
            self.progress.seconds += (
                device_clock(self.trainer.device) - clock
            ) * self.progress.ranks
            if groups.has_next():
                self._save_if_due()
            clock = device_clock(self.trainer.device)
        self.progress.epochs += 1
        self.progress.validation.append(
            [updates := self.trainer.get_num_updates(), loss := self._validate()]
        )
        self._log(updates, {"valid/loss": loss})
        if self.leader:
            epochs = f"{self.progress.epochs}/{self.run.schedule['epochs']}"
            log.info(f"{self.run.label}: epoch {epochs}, validation loss {loss:.3f}")

    def _log(self, update: int, values: dict[str, float]) -> None:
        for name, value in values.items():
            if self._events:
                self._events.add_scalar(name, value, update)

    def _kept_epoch(self) -> int:
        """The last; or with `patience`, the best so far on the validation set."""
        losses = [loss for _, loss in self.progress.validation]
        return (
            losses.index(min(losses)) + 1
            if losses and "patience" in self.run.schedule
            else len(losses)
        )

    def _is_finished(self) -> bool:
        epochs = self.progress.epochs
        return epochs == self.run.schedule[
            "epochs"
        ] or epochs - self._kept_epoch() >= self.run.schedule.get("patience", 1)

    def _validate(self) -> float:
        with metrics.aggregate(new_root=True) as totals:
            for sample in self.trainer.get_valid_iterator("valid").next_epoch_itr(
                shuffle=False, set_dataset_epoch=False
            ):
                self.trainer.valid_step(sample)
        return float(totals.get_smoothed_values()["nll_loss"])

    def _epoch_file(self, epoch: int) -> Path:
        return self.folder / f"epoch{epoch}.pt"

    def _save_weights(self, path: Path) -> None:
        named = self.trainer.get_model().named_parameters()
        weights = {
            name: parameter.detach().float().cpu()
            for name, parameter in named
            if parameter.requires_grad
        }
        save_checkpoint(path, replace(self._frozen, weights={**self._frozen.weights, **weights}))

    def train(self) -> None:
        """Only the epochs that an average needs are ever written, and they go once it is made."""
        schedule, counts = self.run.schedule, sorted({1, *self.run.schedule["average"]})
        while not self._is_finished():
            self._epoch()
            if self.leader and (
                "patience" in schedule or self.progress.epochs > schedule["epochs"] - counts[-1]
            ):
                self._save_weights(self._epoch_file(self.progress.epochs))
            self._save_state()
            for epoch in range(1, self._kept_epoch() - counts[-1] + 1):
                self._epoch_file(epoch).unlink(missing_ok=True)
            if not self._is_finished():
                self._save_if_due()
        if self.leader:
            if (kept := self._kept_epoch()) < schedule["epochs"]:
                log.info(
                    f"{self.run.label}: keeping epoch {kept}, the best of {self.progress.epochs}"
                )
            for count in counts:
                files = [
                    self._epoch_file(epoch) for epoch in range(max(1, kept - count + 1), kept + 1)
                ]
                save_checkpoint(self.folder / averaged(count), average_checkpoints(files))
            ending = {"final_rate": self.trainer.get_lr(), "kept_epoch": kept}
            write_json(self.folder / CURVES, asdict(self.progress) | ending)

    def close(self) -> None:
        if self._events:
            self._events.close()


def train(run: Run) -> None:
    torch.set_num_threads(run.threads)
    for path in run.plugins:
        load_plugin(Path(path))
    with closing(Loop(run)) as loop:
        loop.train()
