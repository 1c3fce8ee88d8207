"""t5-small through our bundle, against transformers' own beam search. Run it with .venv-translate's Python."""

import argparse
import tempfile
import time
from pathlib import Path

import torch
import transformers

from spa_nmt import Translator
from spa_nmt.data.hub import HubModel
from spa_nmt.data.reader import read_lines
from spa_nmt.evaluation.bleu import Bleu
from spa_nmt.models.exporting import from_huggingface

NAME, PREFIX, BATCH = "google-t5/t5-small", "translate English to German: ", 16


def theirs(sources: list[str]) -> list[str]:
    """With the model's own settings for the task: four beams, early stopping, at most 300 tokens."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(NAME)
    order, found = sorted(range(len(sources)), key=lambda place: len(sources[place])), {}
    for batch in (order[start : start + BATCH] for start in range(0, len(order), BATCH)):
        inputs = tokenizer([PREFIX + sources[place] for place in batch], padding=True, return_tensors="pt")
        ids = model.generate(**inputs, num_beams=4, early_stopping=True, max_length=300)
        found.update(zip(batch, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True))
    return [" ".join(found[place].split()) for place in range(len(sources))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs=2, metavar="ENGLISH GERMAN")
    parser.add_argument("--lines", type=int, default=500)
    options = parser.parse_args()
    sources, references = (list(read_lines(path))[: options.lines] for path in options.files)
    torch.set_num_threads(1)
    bleu, expected = Bleu("de", references), []
    with tempfile.TemporaryDirectory() as folder:
        from_huggingface(HubModel.find(NAME), ("en", "de"), None, bundle := Path(folder, "bundle"))
        for who in ("transformers", "fp32", "int8"):
            started = time.process_time()
            if who == "transformers":
                texts = expected = theirs(sources)
            else:
                texts = [row.translation for row in Translator.load(bundle, "cpu", who).translate(sources)]
            seconds = time.process_time() - started
            same = sum(text == other for text, other in zip(texts, expected, strict=True))
            print(
                f"{who}: BLEU {bleu.score(texts):.2f}, {same} lines as transformers', {seconds:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
