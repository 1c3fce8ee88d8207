"""MetricX-24 as a judge. It is an mT5 whose first step gives an MQM penalty as one logit."""

import math
from collections.abc import Sequence
from threading import Lock

from spa_nmt.backends.batching import length_batches
from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.common.extras import require_extras
from spa_nmt.common.languages import english_name
from spa_nmt.review.judges.base import MOST_PENALTY, Answers, Judge, NoRuling, Question, Ruling
from spa_nmt.review.meaning.languages import encoder_knows
from spa_nmt.translate.metricx_inputs import SCORE_ID, MetricXFiles, text_of

PRECISIONS = ("fp32", "bf16", "int8")
MOST_TOKENS = 1535  # which are 1,536 with the end token that is taken off
_BATCH_TOKENS = 2048
_TOO_LONG = NoRuling(f"the pair has over {MOST_TOKENS:,} tokens")


class MetricX(Judge):
    """It gives a penalty and no words, and reads neither notes nor terms.

    model: a name on Hugging Face, such as google/metricx-24-hybrid-large-v2p6, or a folder.
    precision: fp32, bf16, or on a CPU int8.
    device: auto, cpu, cuda or cuda:N.
    """

    def __init__(
        self,
        model: str | MetricXFiles,
        precision: str = "fp32",
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        if precision not in PRECISIONS:
            raise SpaError(f"MetricX does not run in {precision}.", nearest(precision, PRECISIONS))
        require_extras("MetricX", "translate")
        import torch

        from spa_nmt.kernels.cuda import choose_device
        from spa_nmt.models.huggingface.weights import import_weights

        if threads:
            torch.set_num_threads(threads)
        chosen_device = choose_device("cpu" if (device, precision) == ("auto", "int8") else device)
        files = model if isinstance(model, MetricXFiles) else MetricXFiles.find(str(model))
        found = files.model
        self.name = found.name
        self._tokenizer = files.read_tokenizer()
        checkpoint = import_weights(found, self._tokenizer)
        stamps = [f"{path} {path.stat().st_mtime_ns}" for path in found.weights()]
        self._identity = [*stamps, precision, str(chosen_device)]

        # Of the output layer, which is a fifth of the large model, only one row is ever used.
        checkpoint, score_weights = checkpoint.with_one_class(SCORE_ID)
        self._score_weights = score_weights.to(chosen_device)
        self._network = checkpoint.network(chosen_device, precision)
        self._turn = Lock()

    @property
    def identity(self) -> list[str]:
        return self._identity

    def rule(self, questions: Sequence[Question]) -> Answers:
        readable = []
        for question in questions:
            ids = self._tokenizer.source.encode(text_of(question))[:-1]
            # mT5's languages are nearly all among the encoder's.
            unknown = [tag for tag in question.languages if tag and not encoder_knows(tag)]
            if unknown:
                yield question, NoRuling(f"it does not know {english_name(unknown[0])}")
            elif len(ids) > MOST_TOKENS:  # Cutting it would look like an omission.
                yield question, _TOO_LONG
            else:
                readable.append((question, ids))

        for places in length_batches([len(ids) for _, ids in readable], _BATCH_TOKENS):
            batch_questions, sources = zip(*(readable[place] for place in places), strict=True)
            for question, score in zip(batch_questions, self._scores(sources), strict=True):
                if math.isfinite(score):
                    yield question, Ruling(min(max(score, 0.0), MOST_PENALTY))
                else:
                    yield question, NoRuling("its score is not a number")

    def _scores(self, sources: Sequence[list[int]]) -> list[float]:
        import torch

        network = self._network
        with self._turn, torch.inference_mode():
            memory = network.encode(network.pad(sources))
            first_step = network.pad([[network.special.end]] * len(sources))  # any one token
            states = network.force(memory, first_step)  # [B, d]
            return (states.float() @ self._score_weights).tolist()
