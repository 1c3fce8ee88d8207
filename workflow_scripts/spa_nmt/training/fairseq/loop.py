"""The training loop: exact resumption, periodic saves, and the finished checkpoints."""

import math
import os
import time
import warnings
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from fairseq import metrics
from fairseq.data.iterators import GroupedIterator
from tensorboardX import SummaryWriter

from spa_nmt.common.artefacts import CURVES, STATE, STOP, averaged
from spa_nmt.common.errors import SpaError, check_version
from spa_nmt.common.files import atomic, write_json
from spa_nmt.common.progress import Ticker, log
from spa_nmt.kernels import cuda
from spa_nmt.kernels.tensors import device_clock
from spa_nmt.models.checkpoint import average_checkpoints, save_checkpoint
from spa_nmt.training.fairseq.setup import build_trainer
from spa_nmt.training.loss import Sample
from spa_nmt.training.progress import STATE_VERSION, Progress
from spa_nmt.training.run import Interrupted, Run
from spa_nmt.training.schedule import Schedule

_DIVERGED = "Lower lr, max_lr or mu, or lengthen the warm-up."


def train_with_fairseq(run: Run) -> None:
    torch.set_num_threads(run.threads)
    # On a GPU fairseq advises installing apex, which the engine has no way to build.
    warnings.filterwarnings("ignore", "amp_C fused kernels unavailable")
    try:
        with closing(Loop(run)) as loop, cuda.attention_for_any_shape(loop.trainer.device):
            loop.train()
    except RuntimeError as error:
        if not cuda.is_out_of_memory(error):
            raise
        device = "job" if run.device == "cpu" else "GPU"
        raise SpaError(
            f"The {device} is out of memory. Lower training.max_tokens; the effective batch stays."
        ) from None
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()


class Loop:
    """One rank of a run. Every rank trains, and the first, the leader, alone writes files."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.folder = Path(run.folder)
        self.trainer, self._frozen = build_trainer(run)
        self.is_leader = self.trainer.data_parallel_rank == 0
        self.progress, self.batches = self._restore()

        self.batches_per_update = self.trainer.cfg.optimization.update_freq[0]
        batches_per_epoch = len(self.batches) * run.schedule.get("epoch_share", 1)
        self.updates_per_epoch = math.ceil(batches_per_epoch / self.batches_per_update)
        self.schedule = Schedule.of(run.schedule, run.schedule["epochs"] * self.updates_per_epoch)
        self.trainer.lr_scheduler.rate = self._rate
        self.trainer.lr_step_update()

        self._last_save = time.monotonic()
        self._tick = Ticker()
        self._events = None
        if self.is_leader and run.events:
            # After a kill, TensorBoard drops what was logged since the last save.
            next_update = self.trainer.get_num_updates() + 1
            self._events = SummaryWriter(run.events, purge_step=next_update, flush_secs=15)

    def train(self) -> None:
        """Runs the remaining epochs, and then writes the averaged checkpoints and the curves."""
        while not self.progress.is_finished(self.run.schedule):
            self._train_epoch()
            self._validate()
            if self.is_leader and self._may_be_averaged(self.progress.epochs):
                self._save_weights(self._epoch_file(self.progress.epochs))
            self._save_state()
            self._delete_unneeded_epochs()
            if not self.progress.is_finished(self.run.schedule):
                self._save_if_due()
        if self.is_leader:
            self._write_results()

    def close(self) -> None:
        if self._events:
            self._events.close()

    def _rate(self, update: int) -> float:
        return self.schedule(update - self.progress.first_update)

    # Saving and resuming

    def _restore(self) -> tuple[Progress, Any]:
        """Loads any earlier state, and returns the progress and the batches from there on."""
        # These files are the job's own, and hold fairseq's objects.
        os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
        state_file = self.folder / STATE
        progress = Progress(self.trainer.data_parallel_world_size)
        place_in_epoch = None
        if state_file.exists():
            saved = self.trainer.load_checkpoint(str(state_file))
            check_version(str(state_file), saved["spa"].get("version"), STATE_VERSION)
            if saved["spa"]["ranks"] != progress.ranks:
                raise SpaError(
                    f"{self.folder} was started on {saved['spa']['ranks']} devices and now has "
                    f"{progress.ranks}. Give it as many as before, or delete the folder to start "
                    "it again."
                )
            progress = Progress(**saved["spa"])
            place_in_epoch = saved["train_iterator"]
            log.info(f"{self.run.label}: resuming after update {self.trainer.get_num_updates()}")
        elif self.run.continues:
            previous_cycle = self.trainer.load_checkpoint(self.run.continues)["spa"]
            progress.first_update = self.trainer.get_num_updates()
            progress.first_epoch = previous_cycle["first_epoch"] + previous_cycle["epochs"]

        epoch = progress.first_epoch + progress.epochs
        batches = self.trainer.get_train_iterator(epoch, load_dataset=False)
        if place_in_epoch:
            batches.load_state_dict(place_in_epoch)
        return progress, batches

    def _save_state(self) -> None:
        self.trainer.consolidate_optimizer()
        if self.is_leader:
            state = self.trainer.state_dict()
            state["extra_state"]["train_iterator"] = self.batches.state_dict()
            state["extra_state"]["spa"] = asdict(self.progress)
            with atomic(self.folder / STATE) as partial, partial.open("wb") as out:
                torch.save(state, out)
        self._last_save = time.monotonic()

    def _is_told_to_stop(self) -> bool:
        """All the ranks get one answer, although they may see the file at different times."""
        votes = torch.tensor(float((self.folder / STOP).exists()), device=self.trainer.device)
        if self.progress.ranks > 1:
            torch.distributed.all_reduce(votes)
        return bool(votes)

    def _save_if_due(self) -> None:
        if self._is_told_to_stop():
            self._save_state()
            if self.progress.ranks > 1:
                torch.distributed.barrier()  # so that no rank ends the job while the leader writes
            raise Interrupted
        if time.monotonic() - self._last_save >= self.run.save_seconds:
            self._save_state()

    # Epochs and updates

    def _train_epoch(self) -> None:
        batches = self.batches.next_epoch_itr(shuffle=True)
        batches.take(self.updates_per_epoch * self.batches_per_update)
        updates = GroupedIterator(batches, self.batches_per_update)
        self.trainer.begin_epoch(self.batches.epoch)
        self.progress.devices = sorted({*self.progress.devices, self.run.device_name})
        started = device_clock(self.trainer.device)
        for samples in updates:
            self._update(samples)
            seconds = (device_clock(self.trainer.device) - started) * self.progress.ranks
            if not self.progress.seconds:
                self.progress.first_update_seconds = seconds
            self.progress.seconds += seconds
            if updates.has_next():
                self._save_if_due()
            started = device_clock(self.trainer.device)
        self.progress.epochs += 1

    def _update(self, samples: list[Sample]) -> None:
        number = self.trainer.get_num_updates()
        rate = self.trainer.get_lr()
        loss = self._step(samples)
        if loss is None:
            return
        if not math.isfinite(loss):
            (self.folder / "crash.pt").unlink(missing_ok=True)  # fairseq leaves it
            raise SpaError(
                f"The loss or its gradient is not finite at update {number + 1} "
                f"(learning rate {rate:.2g}). {_DIVERGED}"
            )
        self.progress.updates.append([number, rate, loss])
        self._note_peak_memory()
        self._log(number + 1, {"train/loss": loss, "train/learning_rate": rate})
        if self.is_leader:
            self._show_progress(number + 1 - self.progress.first_update, loss)

    def _step(self, samples: list[Sample]) -> float | None:
        """Returns the update's loss, or NaN if its gradient is not finite.

        It returns None if fp16 overflowed, and fairseq has lowered the loss scale instead.
        """
        try:
            logged = self.trainer.train_step(samples, raise_oom=True)
        except FloatingPointError:
            return math.nan
        except (StopIteration, AssertionError, RuntimeError) as error:
            # Two of fairseq's own handlers fail. Its search for the first NaN does so on a current
            # torch, and after an overflow it reaches for a GPU, whether or not there is one.
            if isinstance(error.__context__, FloatingPointError):
                return math.nan
            if isinstance(error.__context__, OverflowError):
                self.trainer.zero_grad()
                return None
            raise
        return None if logged is None else float(logged["loss"])

    def _note_peak_memory(self) -> None:
        """fairseq resets torch's peak after each update, but first logs the GiB left free."""
        if self.trainer.cuda:
            free = metrics.get_meter("train", "gb_free").val
            used = round((self.trainer.cuda_env.total_memory_in_GB - free) * 2**30)
            self.progress.peak_gpu_bytes = max(self.progress.peak_gpu_bytes, used)

    def _show_progress(self, done: int, loss: float) -> None:
        total = self.schedule.updates
        seconds_left = self.progress.seconds / self.progress.ranks * (total / done - 1)
        self._tick(
            f"{self.run.label}: update {done}/{total}, loss {loss:.2f}, "
            f"{seconds_left / 60:.1f} min left"
        )

    def _validate(self) -> None:
        batches = self.trainer.get_valid_iterator("valid")
        with metrics.aggregate(new_root=True) as totals:
            for sample in batches.next_epoch_itr(shuffle=False, set_dataset_epoch=False):
                self.trainer.valid_step(sample)
        loss = float(totals.get_smoothed_values()["nll_loss"])
        updates = self.trainer.get_num_updates()
        if not math.isfinite(loss):
            raise SpaError(f"The validation loss is not finite after update {updates}. {_DIVERGED}")
        self.progress.validation.append([updates, loss])
        self._log(updates, {"valid/loss": loss})
        if self.is_leader:
            epoch = f"{self.progress.epochs}/{self.run.schedule['epochs']}"
            log.info(f"{self.run.label}: epoch {epoch}, validation loss {loss:.3f}")

    def _log(self, update: int, values: dict[str, float]) -> None:
        if self._events:
            for name, value in values.items():
                self._events.add_scalar(name, value, update)

    # Checkpoints. An epoch's weights are on disk only while an average may need them.

    def _average_sizes(self) -> list[int]:
        """Returns the numbers of last epochs that are each averaged into a checkpoint."""
        return sorted({1, *self.run.schedule["average"]})

    def _may_be_averaged(self, epoch: int) -> bool:
        schedule = self.run.schedule
        return "patience" in schedule or epoch > schedule["epochs"] - max(self._average_sizes())

    def _epoch_file(self, epoch: int) -> Path:
        return self.folder / f"epoch{epoch}.pt"

    def _save_weights(self, path: Path) -> None:
        trained = {
            name: parameter.detach().float().cpu()
            for name, parameter in self.trainer.get_model().named_parameters()
            if parameter.requires_grad
        }
        save_checkpoint(path, replace(self._frozen, weights={**self._frozen.weights, **trained}))

    def _delete_unneeded_epochs(self) -> None:
        first_needed = self.progress.kept_epoch(self.run.schedule) - max(self._average_sizes()) + 1
        for epoch in range(1, first_needed):
            self._epoch_file(epoch).unlink(missing_ok=True)

    def _write_results(self) -> None:
        kept = self.progress.kept_epoch(self.run.schedule)
        if kept < self.run.schedule["epochs"]:
            log.info(f"{self.run.label}: keeping epoch {kept}, the best of {self.progress.epochs}")
        for size in self._average_sizes():
            epochs = range(max(1, kept - size + 1), kept + 1)
            average = average_checkpoints([self._epoch_file(epoch) for epoch in epochs])
            save_checkpoint(self.folder / averaged(size), average)
        ending = {"final_rate": self.trainer.get_lr(), "kept_epoch": kept}
        write_json(self.folder / CURVES, asdict(self.progress) | ending)
