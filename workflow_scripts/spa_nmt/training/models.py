"""The models that fairseq's trainer trains. Each gives the last decoder states, and leaves the rest to the loss."""

from dataclasses import replace
from typing import Any

import torch
from fairseq import utils
from fairseq.models import BaseFairseqModel, register_model
from torch import Tensor
from torch.nn import functional

from spa_nmt.models.architecture import SCALE_HEAD
from spa_nmt.models.checkpoint import Checkpoint, fairseq_weights
from spa_nmt.models.dropout import Dropout
from spa_nmt.students import Student
from spa_nmt.students.base import INITIAL_LOG_SCALE
from spa_nmt.training.dropout import quick_dropout, use_quick_dropout


class _RandomDropout(Dropout):
    in_attention = True

    def __init__(self) -> None:
        pass

    def __call__(self, x: Tensor, site: str, rate: float, positions: slice) -> Tensor:
        return quick_dropout(x, rate) if x.is_cpu else functional.dropout(x, rate)


@register_model("spa_network")
class NetworkModel(BaseFairseqModel):
    """One of our networks, with its weights as parameters under their own names. So what trains is what decodes."""

    def __init__(self, start: Checkpoint) -> None:
        super().__init__()
        self._start = replace(start, weights={})
        for name, weight in start.weights.items():
            module, (*path, last) = self, name.split(".")
            for part in path:
                if not hasattr(module, part):
                    module.add_module(part, torch.nn.Module())
                module = getattr(module, part)
            module.register_parameter(last, torch.nn.Parameter(weight.clone()))

    def forward(self, sources: Tensor, targets: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        network = replace(self._start, weights=dict(self.named_parameters())).network(
            sources.device, "live"
        )
        memory = network.encode(sources, _RandomDropout() if self.training else None)
        return network.force(memory, targets), *network.output_layer()


def last_states(
    model: Any, sample: dict[str, Any], sources: Tensor, real: Tensor
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The [n, d] states that predict the real target tokens, and the output layer's weight and bias."""
    if not hasattr(model.decoder, "extract_features"):
        return model(sources, sample["target"])
    inputs = {**sample["net_input"], "src_tokens": sources}
    states = model(**inputs, features_only=True, return_all_hiddens=False, alignment_layer=-1)[0][
        real
    ]
    return states, model.decoder.output_projection.weight, None


def build_model(cfg: Any, task: Any, student: Student, start: Checkpoint | None) -> Any:
    utils.set_torch_seed(cfg.common.seed)
    if start and start.architecture.network != "fairseq":
        model = NetworkModel(
            replace(start, weights={n: w for n, w in start.weights.items() if SCALE_HEAD not in n})
        )
    else:
        model = task.build_model(cfg.model)
    if cfg.common.cpu:
        use_quick_dropout(model)
    if student.has_scale:
        dim = (
            start.architecture.decoder_embed_dim
            if start
            else model.decoder.output_projection.in_features
        )
        model.decoder.scale_head = torch.nn.Linear(dim, len(task.target_dictionary))
        torch.nn.init.zeros_(model.decoder.scale_head.weight)
        torch.nn.init.constant_(model.decoder.scale_head.bias, INITIAL_LOG_SCALE)
    if start:
        own = model.state_dict()
        model.load_state_dict(
            own | {name: w for name, w in fairseq_weights(start).items() if name in own}
        )
    return model
