"""What we add to fairseq: a scheduler, a dataset with stored predictions, and a criterion."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fairseq import metrics
from fairseq.criterions import FairseqCriterion
from fairseq.data import BaseWrapperDataset
from fairseq.dataclass import FairseqDataclass
from fairseq.optim.lr_scheduler import FairseqLRScheduler, register_lr_scheduler
from torch import Tensor

from spa_nmt.students.store.reader import Store
from spa_nmt.training.loss import Sample, SampleLoss

_FIGURE = "spa_"  # tells an objective's figures from all else that fairseq logs


@register_lr_scheduler("spa", dataclass=FairseqDataclass)
class FunctionScheduler(FairseqLRScheduler):
    """Follows the function `rate`, which the loop sets once it knows the length of an epoch."""

    def __init__(self, cfg: Any, optimizer: Any) -> None:
        super().__init__(cfg, optimizer)
        self.rate: Callable[[int], float] = lambda update: 0.0

    def step_update(self, num_updates: int) -> float:
        self.optimizer.set_lr(self.rate(num_updates))
        return self.optimizer.get_lr()


class WithPredictions(BaseWrapperDataset):
    """Adds the store's records to each batch.

    They are read by sentence id, because fairseq reorders the sentences within a batch.
    """

    def __init__(self, dataset: Any, store: Store) -> None:
        super().__init__(dataset)
        self.store = store

    def __getitems__(self, sentences: Sequence[int]) -> list[Any]:
        """torch's loader calls this for each batch, whose records then arrive as it is collated."""
        self.store.read_ahead(sentences)
        return [self.dataset[sentence] for sentence in sentences]

    def collater(self, samples: list[Any]) -> Sample:
        batch = self.dataset.collater(samples)
        if not batch:  # a rank gets an empty one when the others have an epoch's last batches
            return batch
        return {**batch, "stored": self.store.read(batch["id"].numpy())}


def logged_figures(logged: Mapping[str, Any]) -> dict[str, float]:
    """Picks the objective's figures, as means over tokens, out of fairseq's log of some steps."""
    return {
        name.removeprefix(_FIGURE): float(value)
        for name, value in logged.items()
        if name.startswith(_FIGURE)
    }


class SpaCriterion(FairseqCriterion):
    """A `SampleLoss` in the form that fairseq expects. Saved states hold this class's name."""

    def __init__(self, task: Any, loss: SampleLoss) -> None:
        super().__init__(task)
        self._loss = loss

    def forward(
        self, model: Any, sample: Sample, reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        compute = self._loss.for_training if self.training else self._loss.for_validation
        loss, figures = compute(model, sample)
        tokens = sample["ntokens"]
        logged = {
            "loss": figures["loss"],  # fairseq warns if it has no figure of this name
            **{_FIGURE + name: value for name, value in figures.items()},
            "ntokens": tokens,
            "sample_size": tokens,
            "nsentences": sample["nsentences"],
        }
        return loss, tokens, logged

    @staticmethod
    def reduce_metrics(logging_outputs: list[dict[str, Any]]) -> None:
        """Logs the losses for each token and in nats, where fairseq's own criteria log bits."""
        tokens = sum(output.get("ntokens", 0) for output in logging_outputs)
        names = {name for output in logging_outputs for name in output if name.startswith(_FIGURE)}
        for name in ("loss", *sorted(names)):
            total = sum(output.get(name, 0) for output in logging_outputs)
            metrics.log_scalar(name, total / max(tokens, 1), tokens)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True
