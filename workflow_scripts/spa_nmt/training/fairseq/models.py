"""Builds the model that fairseq's trainer trains."""

from typing import Any

import torch
from fairseq import utils
from fairseq.models import BaseFairseqModel, register_model
from fairseq.modules import FairseqDropout
from torch import Tensor

from spa_nmt.models.checkpoint import fairseq_weights
from spa_nmt.models.weights import Checkpoint
from spa_nmt.students import Student
from spa_nmt.training.dropout import quick_dropout
from spa_nmt.training.network import TrainableNetwork, new_scale_head


@register_model("spa_network")
class NetworkModel(TrainableNetwork, BaseFairseqModel):
    """A network that fairseq cannot build, with the methods that its trainer expects of a model."""


class QuickDropout(FairseqDropout):
    def forward(self, x: Tensor, inplace: bool = False) -> Tensor:
        return quick_dropout(x, self.p) if self.training and self.p else x


def _use_quick_dropout(model: torch.nn.Module) -> None:
    for module in model.modules():
        if type(module) is FairseqDropout:
            module.__class__ = QuickDropout


def build_model(
    cfg: Any, task: Any, student: Student, start: Checkpoint | None, scale_start: str
) -> Any:
    """Returns a model with the heads that `student` needs, and the weights of any `start`.

    Every rank makes the same new weights, from the run's seed.
    """
    utils.set_torch_seed(cfg.common.seed)
    if start and not start.architecture.is_fairseq:
        model = NetworkModel(start.without_scale_head())
        dim = start.architecture.decoder_embed_dim
    else:
        model = task.build_model(cfg.model)
        dim = model.decoder.output_projection.in_features
    if cfg.common.cpu:
        _use_quick_dropout(model)
    if student.has_scale:
        model.decoder.scale_head = new_scale_head(dim, len(task.target_dictionary), scale_start)
    if start:
        # Either of the two may have a scale head that the other lacks.
        initial = model.state_dict()
        given = {name: weight for name, weight in fairseq_weights(start).items() if name in initial}
        model.load_state_dict(initial | given)
    return model
