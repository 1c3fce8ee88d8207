import pytest
import torch

from spa_nmt.text.dictionary import EOS, PAD, SPECIAL_IDS, UNK
from spa_nmt.training.unusual_sources import Shifts

pytestmark = pytest.mark.engine

SOURCES = torch.tensor([[5, 6, 7, EOS, PAD]]).repeat(2000, 1)
TARGETS = torch.tensor([[8, 9, 500, 10, 11, EOS]]).repeat(2000, 1)


def test_with_no_shift_nothing_changes_and_nothing_is_drawn():
    state = torch.get_rng_state()
    assert Shifts(SPECIAL_IDS, 100)(SOURCES, TARGETS) is SOURCES and torch.equal(
        state, torch.get_rng_state()
    )


def test_a_share_of_the_sources_become_their_targets():
    torch.manual_seed(0)
    rows, counts = Shifts(SPECIAL_IDS, 100, foreign=0.3)(SOURCES, TARGETS).unique(
        dim=0, return_counts=True
    )
    assert rows.tolist() == [[5, 6, 7, EOS, PAD, PAD], [8, 9, UNK, 10, 11, EOS]]
    assert counts[1] / 2000 == pytest.approx(0.3, abs=0.03)


def test_random_tokens_spare_the_special_ones():
    torch.manual_seed(0)
    found = Shifts(SPECIAL_IDS, 1000, perturb=0.4)(SOURCES, TARGETS)
    assert (
        torch.equal(found[:, 3:], SOURCES[:, 3:])
        and found[:, :3].min() > UNK
        and found.max() < 1000
    )
    assert (found != SOURCES)[:, :3].float().mean() == pytest.approx(0.2, abs=0.02)
