"""A pool for the toy experiment: more of its own sentences, and those of another domain."""

import random

import toy


def other_domain(count):
    """Headlines in the toy's words, which have no articles and an order of their own."""
    rng = random.Random(0)
    pairs = {}
    while len(pairs) < count:
        kinds = (toy.VERBS, toy.NOUNS, toy.ADJECTIVES)
        english, german = zip(*(rng.choice(sorted(kind.items())) for kind in kinds), strict=True)
        number = rng.randrange(2, 10)
        pairs[f"{number} {' '.join(english)}."] = f"{number} {' '.join(german)}."
    return list(pairs.items())


def write_pool(folder):
    """`near` begins with the training text's last ten sentences, and ends with two of the test."""
    corpus = toy.pairs(800)
    for name, pairs in {"near": corpus[690:] + corpus[50:52], "far": other_domain(80)}.items():
        toy.write_lines(folder / f"{name}.en", [source for source, _ in pairs])
        toy.write_lines(folder / f"{name}.de", [target for _, target in pairs])


def with_pool(config, references=True, **options):
    sides = {"source": "en", "target": "de"} if references else {"source": "en"}
    pool = [{side: f"{name}.{end}" for side, end in sides.items()} for name in ("near", "far")]
    return config | {"data": config["data"] | {"pool": pool}, "acquisition": options}
