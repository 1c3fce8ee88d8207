"""fairseq's trainer, mended where it goes wrong with our batches or on several ranks."""

from typing import Any

import torch
from fairseq.optim import FP16Optimizer
from fairseq.trainer import Trainer

from spa_nmt.training.loss import Sample

# Of fp16's loss scaler, fairseq saves only the scale. These decide when the scale changes next.
_SCALER_COUNTS = ("_iter", "_last_overflow_iter", "_last_rescale_iter", "_overflows_since_rescale")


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

    def _fp_convert_sample(self, sample: Sample) -> Sample:
        """Rounds nothing. A batch's only floats are the store's, which the losses take in fp32."""
        return sample

    def state_dict(self) -> dict[str, Any]:
        """In half precision the optimiser updates fp32 weights, which fairseq does not save."""
        state = super().state_dict()
        if isinstance(self.optimizer, FP16Optimizer):
            extra = state["extra_state"]
            extra["fp32_weights"] = [weight.detach() for weight in self.optimizer.params]
            if scaler := self.optimizer.scaler:
                extra["scaler_counts"] = {name: getattr(scaler, name) for name in _SCALER_COUNTS}
        return state

    def load_checkpoint(self, filename: str) -> dict[str, Any]:
        """A state that has no fp32 weights resumes from the model's rounded ones."""
        extra = super().load_checkpoint(filename)
        if "fp32_weights" in extra:
            with torch.no_grad():
                for weight, saved in zip(self.optimizer.params, extra["fp32_weights"], strict=True):
                    weight.copy_(saved)
        for name, count in extra.get("scaler_counts", {}).items():
            setattr(self.optimizer.scaler, name, count)
        return extra

    def save_checkpoint(self, filename: str, extra_state: dict[str, Any]) -> None:
        """Writes nothing. fairseq calls this after an error, for a crash.pt that nothing reads."""
