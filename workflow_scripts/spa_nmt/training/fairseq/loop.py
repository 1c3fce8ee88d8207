"""The training loop's steps, as fairseq's trainer takes them."""

import math
import os
import warnings
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fairseq import metrics
from fairseq.data.iterators import GroupedIterator

from spa_nmt.common.artefacts import STATE
from spa_nmt.models.weights import Checkpoint
from spa_nmt.training.fairseq.plugin import logged_figures
from spa_nmt.training.fairseq.setup import build_trainer
from spa_nmt.training.loop import NOT_FINITE, Loop, progress_after, resumed_progress, run_loop
from spa_nmt.training.loss import Sample
from spa_nmt.training.progress import Progress
from spa_nmt.training.run import Run


def train_with_fairseq(run: Run) -> None:
    # On a GPU fairseq advises installing apex, which the engine has no way to build.
    warnings.filterwarnings("ignore", "amp_C fused kernels unavailable")
    run_loop(FairseqLoop, run)


class FairseqLoop(Loop):
    def __init__(self, run: Run) -> None:
        self.trainer, self._frozen = build_trainer(run)
        progress, self.batches = self._restore(run)
        self.batches_per_update = self.trainer.cfg.optimization.update_freq[0]
        batches_per_epoch = len(self.batches) * run.schedule.get("epoch_share", 1)
        updates_per_epoch = math.ceil(batches_per_epoch / self.batches_per_update)
        is_leader = self.trainer.data_parallel_rank == 0
        store = self.trainer.task.dataset("train").store if run.store else None
        super().__init__(run, self.trainer.device, is_leader, progress, updates_per_epoch, store)
        self.trainer.lr_scheduler.rate = self.rate
        self.trainer.lr_step_update()

    def _restore(self, run: Run) -> tuple[Progress, Any]:
        """Loads any earlier state, and returns the progress and the batches from there on."""
        # These files are the job's own, and hold fairseq's objects.
        os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
        state_file = Path(run.folder) / STATE
        ranks = self.trainer.data_parallel_world_size
        progress = Progress(ranks)
        place_in_epoch = None
        if state_file.exists():
            saved = self.trainer.load_checkpoint(str(state_file))
            progress = resumed_progress(run, saved["spa"], ranks)
            place_in_epoch = saved["train_iterator"]
        elif run.continues:
            previous_cycle = self.trainer.load_checkpoint(run.continues)["spa"]
            progress = progress_after(previous_cycle, self.updates_done(), ranks)

        epoch = progress.first_epoch + progress.epochs
        batches = self.trainer.get_train_iterator(epoch, load_dataset=False)
        if place_in_epoch:
            batches.load_state_dict(place_in_epoch)
        return progress, batches

    def updates_done(self) -> int:
        return self.trainer.get_num_updates()

    def _state(self) -> dict[str, Any] | None:
        self.trainer.consolidate_optimizer()
        if not self.is_leader:
            return None
        state = self.trainer.state_dict()
        state["extra_state"]["train_iterator"] = self.batches.state_dict()
        state["extra_state"]["spa"] = asdict(self.progress)
        return state

    def _rest_of_epoch(self) -> Iterator[tuple[list[Sample], bool]]:
        batches = self.batches.next_epoch_itr(shuffle=True)
        batches.take(self.updates_per_epoch * self.batches_per_update)
        updates = GroupedIterator(batches, self.batches_per_update)
        self.trainer.begin_epoch(self.batches.epoch)
        return ((samples, updates.has_next()) for samples in updates)

    def _step(self, batches: list[Sample]) -> dict[str, float] | None:
        """Returns None if fp16 overflowed, and fairseq has lowered the loss scale instead."""
        try:
            logged = self.trainer.train_step(batches, raise_oom=True)
        except FloatingPointError:
            return NOT_FINITE
        except (StopIteration, AssertionError, RuntimeError) as error:
            # Two of fairseq's own handlers fail. Its search for the first NaN does so on a current
            # torch, and after an overflow it reaches for a GPU, whether or not there is one.
            if isinstance(error.__context__, FloatingPointError):
                return NOT_FINITE
            if isinstance(error.__context__, OverflowError):
                self.trainer.zero_grad()
                return None
            raise
        return None if logged is None else logged_figures(logged)

    def _gpu_bytes(self) -> int:
        """fairseq resets torch's peak after each update, but first logs the GiB left free."""
        free = metrics.get_meter("train", "gb_free").val
        return round((self.trainer.cuda_env.total_memory_in_GB - free) * 2**30)

    def _validation_loss(self) -> float:
        batches = self.trainer.get_valid_iterator("valid")
        with metrics.aggregate(new_root=True) as totals:
            for sample in batches.next_epoch_itr(shuffle=False, set_dataset_epoch=False):
                self.trainer.valid_step(sample)
        return logged_figures(totals.get_smoothed_values())["nll"]

    def _checkpoint(self) -> Checkpoint:
        trained = {
            name: parameter.detach().float().cpu()
            for name, parameter in self.trainer.get_model().named_parameters()
            if parameter.requires_grad
        }
        return replace(self._frozen, weights={**self._frozen.weights, **trained})
