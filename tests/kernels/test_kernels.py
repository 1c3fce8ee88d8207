"""Each fused kernel in fp32 against its torch twin in fp64, and what happens without a compiler."""

import logging

import pytest
import torch

from spa_nmt import kernels
from spa_nmt.backends.torch.search import likeliest
from spa_nmt.common.errors import SpaError
from spa_nmt.kernels.fused import library
from spa_nmt.models import linear
from spa_nmt.students import get_student
from spa_nmt.students.objectives import Batch, Distillation, SelfDistribution
from spa_nmt.students.store.writer import top_predictions
from spa_nmt.students.teachers import StoredTeachers
from spa_nmt.text.dictionary import SPECIAL_IDS

pytestmark = pytest.mark.engine

ROWS, DIM = 9, 8
SIZES = [13, 2055]  # neither fills its last vector


@pytest.fixture(autouse=True, params=[1, 2], ids=["one thread", "two threads"])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    assert kernels.fusable(torch.zeros(1)), "these tests need a C compiler"
    yield
    torch.set_num_threads(before)


def losses_and_gradients(objective, types, spread, dtype, members=3):
    torch.manual_seed(types)
    shapes = [(ROWS, DIM), (types, DIM), (types, DIM), (types,)]
    leaves = [
        torch.randn(shape) * size for shape, size in zip(shapes, (1, spread, 0.7, 1), strict=True)
    ]
    logits = leaves[0] @ leaves[1].T + torch.randn(members, ROWS, types)
    ids, top, rest = (
        torch.stack(parts, 1)
        for parts in zip(*(top_predictions(x, 5) for x in logits), strict=True)
    )
    leaves = [leaf.to(dtype).requires_grad_() for leaf in leaves]
    head = (
        tuple(leaves[2:])
        if isinstance(objective, Distillation) and objective.student.has_scale
        else None
    )
    teachers = StoredTeachers(ids, top.to(dtype), rest.to(dtype), types)
    loss, values = objective(
        Batch(leaves[0], torch.randint(types, (ROWS,)), leaves[1], head, teachers)
    )
    return [*values, *torch.autograd.grad(loss, leaves if head else leaves[:2])]


def assert_fused_is_exact(objective, types, spread, tolerance=1e-4, **options):
    fused, exact = (
        losses_and_gradients(objective, types, spread, t, **options)
        for t in (torch.float, torch.double)
    )
    for found, wanted in zip(fused, exact, strict=True):
        torch.testing.assert_close(
            found.double(), wanted, rtol=0, atol=tolerance * wanted.abs().max().item()
        )


@pytest.mark.parametrize(("types", "members"), [(13, 1), (2055, 3), (300, 20)])
@pytest.mark.parametrize("name", ["categorical", "dirichlet", "gaussian", "laplace"])
def test_distillation(name, types, members):
    assert_fused_is_exact(
        Distillation(get_student(name), 0.1, 0.3, 1 / types, 0.8), types, 0.6, members=members
    )


@pytest.mark.parametrize("name", ["categorical", "dirichlet", "gaussian", "laplace"])
def test_distillation_with_huge_logits_and_whole_numbers_for_settings(name):
    assert_fused_is_exact(Distillation(get_student(name), 0, 0, 1, 2), 300, 15, tolerance=1e-3)


@pytest.mark.parametrize("types", SIZES)
def test_s2d(types, monkeypatch):
    monkeypatch.setattr(
        torch, "randn_like", lambda x: torch.randn(x.shape).to(x)
    )  # one draw for both precisions
    assert_fused_is_exact(SelfDistribution(0.1, 0.1 / types, 4, 0.1), types, 0.8, tolerance=1e-3)


@pytest.mark.parametrize("spread", [float("nan"), float("inf")])
def test_a_diverged_model_gives_a_loss_that_is_not_finite(spread):
    ids, top = torch.arange(4).expand(2, 1, 4), torch.full((2, 1, 4), -2.0)
    weight = torch.zeros(50, DIM).index_fill(0, torch.tensor(17), spread)
    batch = Batch(
        torch.ones(2, DIM),
        ids[:, 0, 0].clone(),
        weight,
        None,
        StoredTeachers(ids, top, top[..., 0], 50),
    )
    for objective in (
        Distillation(get_student("categorical"), 0.1, 0.5, 0, 1),
        SelfDistribution(0.1, 0.01, 2, 0.1),
    ):
        assert not objective(batch)[0].isfinite()


def test_a_stored_class_outside_the_vocabulary_is_refused():
    teachers = StoredTeachers(
        torch.tensor([[[3, 50]]]), torch.full((1, 1, 2), -1.0), torch.full((1, 1), -2.0), 50
    )
    with pytest.raises(SpaError, match="outside the vocabulary"):
        batch = Batch(torch.ones(1, DIM), torch.tensor([3]), torch.ones(50, DIM), None, teachers)
        Distillation(get_student("categorical"), 0.1, 0.5, 0, 1)(batch)


@pytest.mark.parametrize("samples", [0, 1, 20])
@pytest.mark.parametrize(("types", "log_scale"), [(13, -1), (2055, -6), (2055, 2), (32768, -2)])
@pytest.mark.parametrize("name", ["gaussian", "laplace"])
def test_measures(name, types, log_scale, samples):
    generator, student = torch.Generator().manual_seed(types), get_student(name)
    logits, raw = torch.randn(2, ROWS, types, generator=generator)
    logits[:, 5] += torch.linspace(0, 120, ROWS)  # from no favourite to a certain one
    inputs = [
        logits,
        raw + log_scale,
        student.noise(samples, types, generator) if samples else None,
    ]
    fused, exact = (
        student.measure_chunk(*inputs),
        student.measure_chunk(*(x if x is None else x.double() for x in inputs)),
    )
    assert list(fused) == list(exact)
    torch.testing.assert_close(fused, exact, check_dtype=False, rtol=2e-5, atol=1e-5)
    alone = student.measure_chunk(inputs[0][1:2], inputs[1][1:2], inputs[2])
    assert all(alone[key] == fused[key][1] for key in fused)


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize(("types", "count"), [(13, 8), (2055, 8), (2055, 200)])
def test_likeliest(types, count, first):
    logits = 5 * torch.randn(ROWS, types, generator=torch.Generator().manual_seed(count)) - 40
    logits[:4, :4] += 15  # the special tokens lead
    exact = likeliest(logits.double(), count, first, SPECIAL_IDS)
    torch.testing.assert_close(
        likeliest(logits, count, first, SPECIAL_IDS), exact, check_dtype=False, rtol=0, atol=2e-5
    )
    assert (exact[0] == 2).any() != first and not (exact[0] == 1).any()


def test_int8_is_the_product_of_the_rounded_operands():
    torch.manual_seed(0)
    x, weight, bias = (
        torch.randn(2, 5, 64) * torch.logspace(-2, 2, 5)[:, None],
        torch.randn(37, 64),
        torch.randn(37),
    )

    def rounded(values, levels):
        step = values.abs().amax(-1, keepdim=True) / levels
        return ((values / step).round() * step).double()

    expected = rounded(x, 127) @ rounded(weight, 63).T + bias
    torch.testing.assert_close(
        linear.make_linear(weight, bias, "int8")(x).double(), expected, rtol=1e-5, atol=1e-4
    )


@pytest.fixture
def unloaded():
    library.cache_clear()
    yield
    library.cache_clear()


@pytest.mark.parametrize("compiler", ["no-such-compiler", "false"])
def test_without_a_working_compiler_torch_does_the_work(
    compiler, unloaded, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("SPA_CACHE", str(tmp_path))
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setattr(logging.getLogger("spa"), "handlers", [caplog.handler])
    assert likeliest(torch.arange(9.0)[None], 2, False, SPECIAL_IDS)[0].tolist() == [[8, 7]]
    assert "Install a C compiler" in caplog.text and not list(tmp_path.rglob("*.*"))


def test_a_cache_that_cannot_be_written_still_gives_kernels(unloaded, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SPA_CACHE", str(tmp_path / "file"))
    assert kernels.fusable(torch.zeros(1))
    monkeypatch.setenv("SPA_KERNELS", "0")
    assert not kernels.fusable(torch.zeros(1))
