"""Counts the near copies and the foreign sources that are found in people's translations.

Each set is judged in both directions. Two translations of one message make a pair of close
languages. docs/checks.md has the figures.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator

from english_words import translations_in
from human_pairs import Texts, parser_of_sets, read_aligned
from spa_nmt.review.checks import source_language, untranslated
from spa_nmt.review.checks.pair import Pair
from spa_nmt.review.language import source_findings
from spa_nmt.segments.segment import Segment

LANGUAGES = "de nl fr es pt it pl sv fi tr id ru el ar he hi th ja ko zh".split()
CLOSE_PAIRS = """es-gl es-ca es-pt pt-gl es-it fr-ca fr-it nb-nn nb-da da-sv nl-af nl-de cs-sk cs-pl
    hr-bs hr-sl ru-uk ru-bg bg-mk id-ms tr-az fi-et hi-mr ar-fa ja-zh""".split()


def kinds_found(pair: Pair, with_lingua: bool) -> Iterator[str]:
    if any(finding.message == untranslated.NEAR_COPY for finding in untranslated.check(pair)):
        yield "near copy"
    if any(source_language.check(pair)):
        yield "source"
    elif with_lingua and source_findings(pair.source.segment, pair.source.language):
        yield "source, by lingua"


def counted(texts: Texts, languages: list[str], options: argparse.Namespace) -> Counter[str]:
    counts = Counter(pairs=2 * len(texts))
    for order in (1, -1):
        for pair_of_texts in texts:
            source, translation = pair_of_texts[::order]
            pair = Pair.of(Segment(source), Segment(translation), tuple(languages[::order]))
            for kind in kinds_found(pair, options.lingua):
                counts[kind] += 1
                if options.show:
                    print(f"    {kind}, {languages[::order]}: {source[:90]!r} {translation[:90]!r}")
    return counts


def sets_of(options: argparse.Namespace) -> Iterator[tuple[str, list[str], Texts]]:
    for paths in options.files:
        languages, texts = read_aligned(paths)
        yield "files", list(languages), texts

    close_pairs = [name.split("-") for name in CLOSE_PAIRS]
    wanted = set(LANGUAGES).union(*close_pairs)
    catalogues = defaultdict(dict)
    for wheel in options.wheels:
        for language, source, translation in translations_in(wheel, wanted):
            if translation != source:
                catalogues[language].setdefault(source, translation)
    for language in LANGUAGES:
        yield "catalogues", ["en", language], sorted(catalogues[language].items())
    for languages in close_pairs:
        first, second = (catalogues[language] for language in languages)
        messages = sorted(first.keys() & second.keys())
        yield "close pairs", languages, [(first[text], second[text]) for text in messages]


def main() -> None:
    parser = parser_of_sets(__doc__)
    parser.add_argument("--lingua", action="store_true", help="also let lingua read the sources")
    parser.add_argument("--most", type=int, default=2000, help="pairs of each set, evenly spaced")
    options = parser.parse_args()
    totals = defaultdict(Counter)
    for kind, languages, texts in sets_of(options):
        counts = counted(texts[:: 1 + len(texts) // (options.most + 1)], languages, options)
        print(kind, *languages, dict(counts))
        totals[kind] += counts
    for kind, counts in totals.items():
        print("All", kind, dict(counts))


if __name__ == "__main__":
    main()
