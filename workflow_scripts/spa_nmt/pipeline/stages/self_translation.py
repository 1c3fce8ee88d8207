"""Gives text that has no translation the pretrained model's own."""

from itertools import islice

from spa_nmt.common.artefacts import SET
from spa_nmt.common.files import write_json
from spa_nmt.common.progress import Ticker
from spa_nmt.pipeline.stages.corpus import inherited_drops
from spa_nmt.pipeline.stages.finite import finite_records
from spa_nmt.pipeline.stages.models import assembled_model, translator_of
from spa_nmt.pipeline.stages.sides import read_pairs, side_writers
from spa_nmt.pipeline.stages.task import Result, Task
from spa_nmt.segments.streams import WINDOW
from spa_nmt.translate.translator import Translator


def self_translate(task: Task) -> Result:
    """Translates an evaluation set or a shard of the corpus, and leaves it in the same form."""
    translator = translator_of(task, assembled_model(task))
    if not task.get("set"):
        return _translate_shard(task, translator)
    sources = task.text_set(task["set"])["sources"]
    references = _translations(task, translator, sources)
    write_json(task.folder / SET, {"sources": sources, "references": references})
    return {}


def _translate_shard(task: Task, translator: Translator) -> Result:
    """Pairs that have a target keep it."""
    shard = task.shard_range(task.result(task["corpus"])["pairs"])
    pairs = read_pairs(task.path(task["corpus"]), shard)
    done = 0
    tick = Ticker()
    with side_writers(task.folder, "txt") as (source_file, target_file):
        while window := list(islice(pairs, WINDOW)):
            untranslated = [source for source, target in window if not target]
            translations = iter(_translations(task, translator, untranslated))
            for source, target in window:
                source_file.write(f"{source}\n".encode())
                target_file.write(f"{target or next(translations)}\n".encode())
            done += len(window)
            tick(f"{task.job.label}: {done:,} of {len(shard):,} lines")
    return {"pairs": done, "dropped": inherited_drops(task)}


def _translations(task: Task, translator: Translator, sources: list[str]) -> list[str]:
    """Returns each translation on one line."""
    translations = []
    with task.meter.working():
        for record in finite_records(translator.records(sources)):
            task.meter.count_tokens(len(record.best.ids))
            translations.append(" ".join(record.best.text.split()))
    return translations
