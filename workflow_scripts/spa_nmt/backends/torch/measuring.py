"""Token measures, from the decoder states that a search or a forced pass kept."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from spa_nmt.kernels.tensors import chunk_rows, spans
from spa_nmt.models.network import Network
from spa_nmt.students import Student
from spa_nmt.uncertainty.tokens import ensemble_measures, joined


def token_measures(
    networks: Sequence[Network], states: Sequence[Tensor], student: Student, noise: Tensor | None
) -> dict[str, np.ndarray]:
    """From each member's [n, d] states. Several members are an ensemble, and one is the student."""
    parts, first = [], networks[0]
    for chunk in spans(len(states[0]), chunk_rows(first.vocabulary_size, first.device, small=True)):
        if len(networks) > 1:
            members = (
                n.logits(own[chunk]).log_softmax(-1)
                for n, own in zip(networks, states, strict=True)
            )
            parts.append(ensemble_measures(members))
        else:
            parts.append(
                student.measure_chunk(
                    first.logits(states[0][chunk]), first.raw_scale(states[0][chunk]), noise
                )
            )
    measures = {name: values.cpu().numpy() for name, values in joined(parts).items()}
    return measures | ({"DU": measures["TU"] - measures["KU"]} if "KU" in measures else {})
