"""The word head: one hidden layer for each word, read together with its neighbours' and the sentence's mean."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from spa_nmt.evaluation.agreement import confusion, matthews
from spa_nmt.review.quality.features import WORD_SIGNALS, standardised

HIDDEN, DROPOUT, RATE, DECAY = 128, 0.3, 2e-3, 0.05
BATCH, MOST_EPOCHS, PATIENCE, VALIDATION = 32, 30, 2, 0.1


class WordHead(nn.Module):
    mean: Tensor
    factor: Tensor
    threshold: Tensor  # of the probability, at which Matthews' correlation was best on its validation words

    def __init__(self, width: int) -> None:
        super().__init__()
        for name, size in (("mean", width), ("factor", width), ("threshold", 1)):
            self.register_buffer(name, torch.zeros(size))
        self.hidden = nn.Linear(width, HIDDEN)
        self.nearby, self.whole = nn.Conv1d(HIDDEN, 1, 5, padding=2), nn.Linear(HIDDEN, 1)

    def forward(self, sentences: list[np.ndarray]) -> Tensor:
        """The logit of each word's being wrong, end to end."""
        lengths = torch.tensor(list(map(len, sentences)))
        x = (torch.from_numpy(np.concatenate(sentences)).float() - self.mean) * self.factor
        x = torch.cat(
            [x[:, :WORD_SIGNALS], functional.dropout(x[:, WORD_SIGNALS:], DROPOUT, self.training)],
            1,
        )
        hidden = functional.dropout(self.hidden(x).relu(), DROPOUT, self.training)
        padded = nn.utils.rnn.pad_sequence(list(hidden.split(lengths.tolist())), batch_first=True)
        logits = self.nearby(padded.mT)[:, 0] + self.whole(padded.sum(1) / lengths[:, None])
        return logits[torch.arange(padded.shape[1]) < lengths[:, None]]

    @torch.no_grad()
    def probabilities(self, words: np.ndarray) -> np.ndarray:
        return self([words]).sigmoid().numpy() if len(words) else np.zeros(0)


def fit_words(
    words: list[np.ndarray], bad: list[list[bool]], groups: np.ndarray
) -> tuple[WordHead, float]:
    """The head at its best epoch on a tenth of the sources, and its Matthews' correlation there."""
    rng, real = np.random.default_rng(0), np.array(list(map(len, words))) > 0
    aside = np.isin(
        groups,
        rng.permutation(np.unique(groups[real]))[: max(1, round(VALIDATION * len(set(groups))))],
    )
    train, valid = np.flatnonzero(real & ~aside), np.flatnonzero(real & aside)

    def tags(places: np.ndarray) -> Tensor:
        return torch.tensor([float(tag) for place in places for tag in bad[place]])

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        head = WordHead(words[0].shape[1])
        head.mean, head.factor = map(
            torch.from_numpy,
            standardised(np.concatenate([words[n] for n in train[:2000]]), WORD_SIGNALS),
        )
        optimiser = torch.optim.AdamW(head.parameters(), RATE, weight_decay=DECAY)
        losses, best = [math.inf], head
        while len(losses) <= MOST_EPOCHS and min(losses) in losses[-PATIENCE:]:
            head.train()
            for batch in np.array_split(rng.permutation(train), -(-len(train) // BATCH)):
                optimiser.zero_grad()
                functional.binary_cross_entropy_with_logits(
                    head([words[n] for n in batch]), tags(batch)
                ).backward()
                optimiser.step()
            with torch.no_grad():
                logits = head.eval()([words[n] for n in valid])
            losses.append(float(functional.binary_cross_entropy_with_logits(logits, tags(valid))))
            if losses[-1] == min(losses):
                best, found = copy.deepcopy(head), logits.sigmoid().numpy()
    head, truth = best, tags(valid).numpy()
    tried = [
        (float(matthews(confusion(truth, found >= own))), own)
        for own in np.quantile(found, np.arange(0.5, 1, 0.01))
    ]
    head.threshold.fill_(float(max(tried)[1]))
    return head, max(tried)[0]
