import pytest
import torch

from spa_nmt.text.dictionary import EOS, PAD, SPECIAL_IDS, UNK
from spa_nmt.text.tokenizer import SpecialIds
from spa_nmt.training.unusual_sources import UnusualSources

pytestmark = pytest.mark.engine

SOURCES = torch.tensor([[5, 6, 7, EOS, PAD]]).repeat(2000, 1)
TARGETS = torch.tensor([[8, 9, 500, 10, 11, EOS]]).repeat(2000, 1)


def test_with_no_shift_nothing_changes_and_nothing_is_drawn():
    state = torch.get_rng_state()
    assert UnusualSources(SPECIAL_IDS, 100)(SOURCES, TARGETS) is SOURCES
    assert torch.equal(state, torch.get_rng_state())


def test_a_share_of_the_sources_become_their_targets():
    torch.manual_seed(0)
    shifted = UnusualSources(SPECIAL_IDS, 100, foreign=0.3)(SOURCES, TARGETS)
    rows, counts = shifted.unique(dim=0, return_counts=True)
    assert rows.tolist() == [[5, 6, 7, EOS, PAD, PAD], [8, 9, UNK, 10, 11, EOS]]
    assert counts[1] / 2000 == pytest.approx(0.3, abs=0.03)


def test_random_tokens_spare_the_special_ones():
    torch.manual_seed(0)
    shifted = UnusualSources(SPECIAL_IDS, 1000, perturb=0.4)(SOURCES, TARGETS)
    assert torch.equal(shifted[:, 3:], SOURCES[:, 3:])
    assert shifted[:, :3].min() > UNK
    assert shifted.max() < 1000
    assert (shifted != SOURCES)[:, :3].float().mean() == pytest.approx(0.2, abs=0.02)


def test_random_tokens_come_from_all_of_a_sorted_vocabulary():
    """In opus-mt-tc-big's vocabularies, the special tokens come after most of the words."""
    special = SpecialIds(pad=99, end=80, unknown=94, target_start=(99,))
    sources = torch.tensor([[5, 5, 5, special.end, special.pad]]).repeat(2000, 1)
    torch.manual_seed(0)
    shifted = UnusualSources(special, 100, perturb=1.0)(sources, sources)
    assert torch.equal(shifted[:, 3:], sources[:, 3:])
    assert set(shifted[:, :3].flatten().tolist()) == set(range(100)) - {80, 94, 99}
