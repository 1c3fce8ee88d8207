"""Runs a benchmark on a little, with the toy corpus standing in for each of its downloads."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import toy

ROOT = Path(__file__).parents[1]
LINES = 50
SIDES_OF_SETS = {
    "newstest_ende/newstest2013": ["en"],
    "newstest_ende/newstest2014": ["en", "de"],
    "newstest_enru/newstest2020": ["en", "ru"],
    "tatoeba_enru/all": ["en", "ru"],
    "multi30k/test_2016_flickr": ["en", "de"],
    "medline/medline19": ["en"],
    "rocs_mt/raw": ["en"],
    "kftt/kyoto-test": ["en"],
    "ntrex/ntrex": ["en", "nl"],
    "tatoeba_ennl/test": ["en", "nl"],
    "multi30k/val": ["en", "de"],
    "news_ende/train": ["en"],
}
RATED_PAIRS = ("en-de", "en-zh", "et-en", "ne-en", "ro-en", "ru-en", "si-en")


def write_table(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    toy.write_lines(path, ["\t".join(map(str, row)) for row in (header.split(), *rows)])


def write_texts(folder):
    """Any language but English gets the toy corpus's German."""
    for seed, (stem, languages) in enumerate(SIDES_OF_SETS.items()):
        (folder / stem).parent.mkdir(parents=True, exist_ok=True)
        for language in languages:
            lines = [pair[language != "en"] for pair in toy.pairs(LINES, seed)]
            toy.write_lines(folder / f"{stem}.{language}", lines)
    for language, lines in zip(("en", "de"), zip(*toy.pairs(300), strict=True), strict=True):
        text = "".join(f"{line}\n" for line in lines)
        (folder / f"multi30k/train.{language}.gz").write_bytes(gzip.compress(text.encode()))


def write_judgements(folder):
    scratch = folder / "judged.tsv"
    header = "original translation mean z_mean"
    for seed, split in enumerate(("train", "dev")):
        rows = toy.write_judged(scratch, 150, seed)
        rated = [(source, mt, rating, int(rating) / 20 - 4) for source, mt, rating, *_ in rows]
        write_table(folder / f"mlqe_pe_ende/da.{split}.tsv", header, rated)
        sources, translations, _, _, tags = zip(*rows, strict=True)
        with_gaps = [f"OK {line.replace(' ', ' OK ')} OK" for line in tags]
        for part, lines in (("src", sources), ("mt", translations), ("tags", with_gaps)):
            toy.write_lines(folder / f"mlqe_pe_ende/pe.{split}.{part}", lines)
    for pair in RATED_PAIRS[1:]:
        write_table(folder / f"mlqe_pe_more/{pair}.dev.tsv", header, rated[:3])
    talks = [
        (f"talk.{place % 2}", source, mt, 100 - int(rating))
        for place, (source, mt, rating, *_) in enumerate(rows)
    ]
    write_table(folder / "mqm_ted2021_ende/segments.tsv", "doc source target mqm", talks)


def write_stand_ins(folder):
    write_texts(folder)
    write_judgements(folder)
    return folder


def run_benchmark(data, script, *arguments):
    """Returns what a script in benchmarks/ prints. It must succeed, and skip no part."""
    path = ROOT / "benchmarks" / script
    command = [sys.executable, path] if path.suffix == ".py" else [path]
    variables = os.environ | {
        "SPA_BENCHMARK_SMALL": "1",
        "SPA_DATA": str(data),
        "PYTHONPATH": str(ROOT / "workflow_scripts"),
        "PYTHON": sys.executable,
    }
    done = subprocess.run(
        [*command, *map(str, arguments)], env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    assert "Skipping `" not in done.stdout
    return done.stdout


def run_parts(folder, parts, *arguments):
    """Runs parts of benchmarks/run, and returns each figure by its name."""
    output = folder / "benchmarks.tsv"
    data = write_stand_ins(folder / "stand-ins")
    run_benchmark(data, "run", "--only", *parts, "--output", output, *arguments)
    rows = [line.split("\t") for line in output.read_text().splitlines()[1:]]
    assert {work.partition(":")[0] for work, *_ in rows} == set(parts)
    return {work: float(value) for work, value, *_ in rows}
