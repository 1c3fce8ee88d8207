"""Language models and adapters on a GPU, held to the CPU. Without a GPU these tests are skipped.

SPA_TEST_DEVICE=cpu runs them on the CPU, to try the tests themselves.
"""

import os

import numpy as np
import pytest
import torch

from adapter_experiments import ADAPTER, OPTIMISER, REFIT, SHORT, SOURCES, Experiment, curves_of
from spa_nmt import Translator
from spa_nmt.models.bundle import Bundle

DEVICE = os.environ.get("SPA_TEST_DEVICE", "cuda")
pytestmark = [
    pytest.mark.deployed,
    pytest.mark.skipif(DEVICE != "cpu" and not torch.cuda.is_available(), reason="needs a GPU"),
]

# The most that a precision may change a mean loss or log-probability, as a share of it.
GAPS = {"fp32": 5e-3, "bf16": 0.05}


@pytest.fixture(scope="module", params=["qwen", "gemma", "nllb"])
def experiment(request, tmp_path_factory):
    """A run on the CPU hides the GPUs, but not from a process that has used one already."""
    torch.zeros(1, device=DEVICE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "environ", os.environ.copy())
        yield Experiment(tmp_path_factory.mktemp(request.param), request.param)


@pytest.mark.parametrize("precision", GAPS)
def test_a_student_learns_as_on_the_cpu(experiment, precision):
    adapter = ADAPTER | {"dropout": 0.0}
    expected = experiment.student("on the cpu", adapter=adapter)
    optimiser = OPTIMISER | {"precision": precision}
    changes = {"adapter": adapter, "optimiser": optimiser, "device": DEVICE, "recompute": True}
    student = experiment.student(precision, **changes)
    validation = curves_of(student)["validation"]
    np.testing.assert_allclose(validation, curves_of(expected)["validation"], rtol=0.05)
    assert (curves_of(student)["peak_gpu_bytes"] > 0) == (DEVICE != "cpu")

    refit = experiment.trained(
        f"refit {precision}", REFIT, student, experiment.members(), **changes
    )
    assert curves_of(refit)["validation"][-1][1] == pytest.approx(validation[-1][1], rel=1e-3)


@pytest.mark.parametrize("precision", GAPS)
@pytest.mark.parametrize("system", ["plain", "ensemble", "student"])
def test_a_search_has_the_scores_that_the_cpu_gives_it(experiment, system, precision):
    checkpoints = {
        "plain": [experiment.plain],
        "ensemble": experiment.members(),
        "student": [experiment.student()],
    }[system]
    bundle = Bundle.assemble(checkpoints, experiment.tokenizer, beam=2, **SHORT)
    records = list(Translator(bundle, DEVICE, precision).records(SOURCES))
    expected = Translator(bundle, "cpu", "fp32").decoder.score(
        [record.source_ids for record in records], [record.best.ids for record in records]
    )
    for record, on_cpu in zip(records, expected, strict=True):
        assert record.best.log_prob == pytest.approx(on_cpu.best.log_prob, rel=GAPS[precision])
        assert record.best.mean("TU") == pytest.approx(on_cpu.best.mean("TU"), rel=GAPS[precision])
        assert record.best.measures.keys() == on_cpu.best.measures.keys()
