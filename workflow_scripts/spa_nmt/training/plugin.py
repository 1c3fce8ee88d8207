"""What we add to fairseq: a scheduler, a dataset that carries stored predictions, and a criterion."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from fairseq import metrics
from fairseq.criterions import FairseqCriterion
from fairseq.data import BaseWrapperDataset
from fairseq.dataclass import FairseqDataclass
from fairseq.optim.lr_scheduler import FairseqLRScheduler, register_lr_scheduler
from torch import Tensor

from spa_nmt.models.network import Network
from spa_nmt.students.objectives import Batch, Likelihood, Objective
from spa_nmt.students.store.reader import Store, widen
from spa_nmt.students.teachers import LiveTeachers, StoredTeachers, Teachers
from spa_nmt.training.models import last_states
from spa_nmt.training.unusual_sources import Shifts


@register_lr_scheduler("spa", dataclass=FairseqDataclass)
class FunctionScheduler(FairseqLRScheduler):
    """Follows `rate`, which the loop sets once it knows how many updates an epoch has."""

    def __init__(self, cfg: Any, optimizer: Any) -> None:
        super().__init__(cfg, optimizer)
        self.rate: Callable[[int], float] = lambda update: 0.0

    def step_update(self, num_updates: int) -> float:
        self.optimizer.set_lr(self.rate(num_updates))
        return self.optimizer.get_lr()


class WithPredictions(BaseWrapperDataset):
    """Adds the store's records to each batch, by sentence id: fairseq reorders sentences within a batch."""

    def __init__(self, dataset: Any, store: Store) -> None:
        super().__init__(dataset)
        self._store = store

    def collater(self, samples: list[Any]) -> dict[str, Any]:
        batch = self.dataset.collater(samples)
        return {**batch, "stored": self._store.read(batch["id"].numpy())} if batch else batch


class SpaCriterion(FairseqCriterion):
    """Hands the last decoder states to an objective. Validation is always by plain likelihood."""

    def __init__(
        self,
        task: Any,
        objective: Objective,
        teachers: Sequence[Network],
        frozen: bool,
        shifts: Shifts,
    ) -> None:
        super().__init__(task)
        self._objective, self._teachers, self._frozen, self._shifts = (
            objective,
            teachers,
            frozen,
            shifts,
        )

    def forward(
        self, model: Any, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        sources, real = sample["net_input"]["src_tokens"], sample["target"] != self.padding_idx
        if self.training:
            sources = self._shifts(sources, sample["target"])
        if self._frozen:
            model.eval()
        states, weight, bias = last_states(model, sample, sources, real)
        head = getattr(model.decoder, "scale_head", None)
        teachers = self._predictions(sample, sources) if self.training else None
        batch = Batch(
            states,
            sample["target"][real],
            weight,
            head and (head.weight, head.bias),
            teachers,
            bias,
        )
        loss, (value, nll) = (self._objective if self.training else Likelihood(0.0))(batch)
        tokens = sample["ntokens"]
        sizes = {"ntokens": tokens, "sample_size": tokens, "nsentences": sample["nsentences"]}
        return loss, tokens, {"loss": value, "nll_loss": nll, **sizes}

    def _predictions(self, sample: dict[str, Any], sources: Tensor) -> Teachers | None:
        if "stored" in sample:
            return StoredTeachers(*widen(sample["stored"]), len(self.task.target_dictionary))
        if not self._teachers:
            return None
        with torch.no_grad():
            states = [
                teacher.force(teacher.encode(sources), sample["target"])
                for teacher in self._teachers
            ]
        return LiveTeachers(states, [teacher.logits for teacher in self._teachers])

    @staticmethod
    def reduce_metrics(logging_outputs: list[dict[str, Any]]) -> None:
        """Per token and in nats, where fairseq's own criteria log bits."""
        tokens = sum(output.get("ntokens", 0) for output in logging_outputs)
        for name in ("loss", "nll_loss"):
            total = sum(output.get(name, 0) for output in logging_outputs)
            metrics.log_scalar(name, total / max(tokens, 1), tokens)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True
