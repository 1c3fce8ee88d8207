"""Collects what trainings in this process write for TensorBoard."""

from collections import defaultdict
from contextlib import contextmanager

import numpy as np
import pytest
from tensorboardX import SummaryWriter


@contextmanager
def logged_scalars():
    """Yields each tag's values, in the order in which they are written."""
    values_by_tag = defaultdict(list)
    add_scalar = SummaryWriter.add_scalar

    def record_and_add(writer, tag, value, update):
        values_by_tag[tag].append(value)
        add_scalar(writer, tag, value, update)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SummaryWriter, "add_scalar", record_and_add)
        yield values_by_tag


def assert_terms_make_the_loss(scalars, objective):
    """The run must have no label smoothing, and a scale head with the constant start."""
    nll, kl, dd = (np.array(scalars[f"train/{name}"]) for name in ("nll", "kl", "dd"))
    nll_weight = objective["lambda"]
    loss = nll_weight * nll + (1 - nll_weight) * (kl + objective["mu"] * dd)
    np.testing.assert_allclose(scalars["train/loss"], loss, rtol=1e-4)
    assert len(loss) > 3 and (kl > 0).any()
    first_scale, *_, last_scale = scalars["train/mean_scale"]
    assert first_scale == pytest.approx(np.exp(-1)) and last_scale != pytest.approx(first_scale)
