"""A made-up language pair that a very small model learns in seconds."""

import random
from pathlib import Path

NOUNS = dict(
    zip(
        "dog cat bird horse child woman baker farmer".split(),
        "Hund Katze Vogel Pferd Kind Frau Bäcker Bauer".split(),
        strict=True,
    )
)
VERBS = {"sees": "sieht", "finds": "findet", "hears": "hört", "greets": "grüßt", "follows": "folgt"}
ADJECTIVES = {
    "small": "kleine",
    "old": "alte",
    "red": "rote",
    "well-known": "bekannte",
    "tired": "müde",
}


def pair(rng):
    def phrase():
        words = [*rng.sample(sorted(ADJECTIVES), rng.randrange(3)), rng.choice(sorted(NOUNS))]
        return ["the", *words], ["die", *({**NOUNS, **ADJECTIVES}[word] for word in words)]

    (subject, subjekt), (thing, ding), verb = phrase(), phrase(), rng.choice(sorted(VERBS))
    source, target = [*subject, verb, *thing], [*subjekt, VERBS[verb], *ding]
    if rng.random() < 0.3:
        times = str(rng.randrange(2, 10))
        source, target = [*source, times, "times"], [*target, times, "mal"]
    return " ".join(source) + ".", " ".join(target) + "."


def pairs(count, seed=0):
    rng, found = random.Random(seed), {}
    while len(found) < count:
        found.update([pair(rng)])
    return list(found.items())


def write_lines(path, lines):
    Path(path).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_corpus(folder, train=600):
    """train, valid and test in both languages, and `foreign`, whose source is German."""
    folder.mkdir(parents=True, exist_ok=True)
    every = pairs(train + 100)
    for name, part in {"valid": every[:50], "test": every[50:75], "train": every[100:]}.items():
        write_lines(folder / f"{name}.en", [source for source, _ in part])
        write_lines(folder / f"{name}.de", [target for _, target in part])
    write_lines(folder / "foreign.txt", [target for _, target in every[75:100]])


def minimal_config():
    return {
        "name": "toy",
        "source_lang": "en",
        "target_lang": "de",
        "data": {
            "train": {"source": "train.en", "target": "train.de"},
            "valid": {"source": "valid.en", "target": "valid.de"},
            "test": {"test": {"source": "test.en", "target": "test.de"}},
            "ood": {"foreign": {"source": "foreign.txt"}},
        },
    }


def tiny_config(**changes):
    return {
        **minimal_config(),
        "text": {"bpe_merges": 120},
        "model": {"dim": 32, "ffn_dim": 64, "heads": 2, "encoder_layers": 1, "decoder_layers": 1},
        "training": {"epochs": 8, "batch_tokens": 300, "lr": 0.015, "average": 1},
        "students": {"epochs": 1, "k": 8},
        "systems": {
            name: {"members": 2}
            for name in ("deep_ensemble", "snapshot_ensemble", "limited_ensemble")
        },
        "decoding": {"beam": 2, "logit_samples": 4},
        "evaluation": {"bootstrap": 50},
        **changes,
    }


def write_judged(path, count, seed):
    """Translations of which half have wrong words, each with a rating, its post-edit and its words' tags."""
    rng, lines = random.Random(seed), ["source\tmt\trating\tedit\ttags"]
    for source, target in pairs(count, seed):
        spoilt, right = rng.random() < 0.5, target.split()
        words = [
            rng.choice(sorted(VERBS.values())) if spoilt and rng.random() < 0.4 else word
            for word in right
        ]
        tags = ["OK" if own == word else "BAD" for own, word in zip(words, right, strict=True)]
        lines.append(
            "\t".join(
                [source, " ".join(words), str(100 - 20 * tags.count("BAD")), target, " ".join(tags)]
            )
        )
    write_lines(path, lines)
    return [line.split("\t") for line in lines[1:]]
