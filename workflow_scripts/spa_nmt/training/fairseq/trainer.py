"""fairseq's trainer, mended where it goes wrong with our batches or on several ranks."""

from typing import Any

from fairseq.trainer import Trainer

from spa_nmt.training.loss import Sample


class SpaTrainer(Trainer):
    """A rank that has run out of batches is given an empty one.

    fairseq then runs a filler batch whose loss counts for nothing, to keep the ranks in step.
    """

    def get_valid_iterator(self, subset: str, disable_iterator_cache: bool = False) -> Any:
        """Keeps the filler. fairseq would take a validation batch, which has no stored records."""
        filler = self._dummy_batch
        batches = super().get_valid_iterator(subset, disable_iterator_cache)
        self.reset_dummy_batch(filler)
        return batches

    def train_step(self, samples: list[Sample], raise_oom: bool = False) -> Any:
        """Runs a filler only on a rank that has no real batch in this update.

        After a filler, fairseq would leave all the rank's tokens out of the count that divides the
        gradient, and their loss out of the log.
        """
        real_samples = [sample for sample in samples if sample]
        return super().train_step(real_samples or samples[:1], raise_oom)

    def save_checkpoint(self, filename: str, extra_state: dict[str, Any]) -> None:
        """Writes nothing. fairseq calls this after an error, for a crash.pt that nothing reads."""
