"""MetricX-24's files and the text that it reads, which the driver must know without torch."""

from typing import NamedTuple

from spa_nmt.common.errors import SpaError
from spa_nmt.common.hub import HubModel
from spa_nmt.models.families.files import ModelFiles
from spa_nmt.models.huggingface.tokenizer import read_tokenizer
from spa_nmt.review.judges.base import Question
from spa_nmt.text.tokenizer import Tokenizer

SCORE_ID = 250_089
TOKENIZER = "google/mt5-xl"  # MetricX is published without one. Every size of mT5 has the same.
_TOKENIZER_FILES = ("spiece.model", "tokenizer.json")


class MetricXFiles(NamedTuple):
    """A model, and the one that has its tokenizer, which may be the same."""

    model: HubModel
    tokenizer: HubModel

    @classmethod
    def find(cls, name: str) -> "MetricXFiles":
        """Downloads all but the weights."""
        model = HubModel.find(name, prefer_cache=True)
        _refuse_other_models(model)
        if any(path.name in _TOKENIZER_FILES for path in model.small_files()):
            return cls(model, model)
        return cls(model, HubModel.find(TOKENIZER, prefer_cache=True))

    def read_tokenizer(self) -> Tokenizer:
        borrowed = [path for path in self.tokenizer.small_files() if path.name in _TOKENIZER_FILES]
        paths = list(dict.fromkeys([*self.model.small_files(), *borrowed]))
        return read_tokenizer(self.model.name, paths, ("und", "und"), prefix="")


def text_of(question: Question) -> str:
    return f"source: {question.source} candidate: {question.translation}"


def _refuse_other_models(model: HubModel) -> None:
    """Any other mT5 would run, and give scores that mean nothing. A folder may have any name."""
    config = ModelFiles.of(model.name, model.small_files()).config
    is_mt5 = config.get("model_type") == "mt5" and config["vocab_size"] > SCORE_ID
    if not is_mt5 or (model.revision and "metricx-24" not in model.name.lower()):
        raise SpaError(
            f"{model.name} is not a MetricX-24 model.",
            "Name one such as google/metricx-24-hybrid-large-v2p6. A language model judges from a "
            "server, by its address.",
        )
