"""Text that has no translation gets the pretrained model's own."""

from itertools import islice

from spa_nmt.common.artefacts import SET
from spa_nmt.common.files import write_json
from spa_nmt.common.progress import Ticker
from spa_nmt.pipeline.stages.corpus import read_pairs, side_writers
from spa_nmt.pipeline.stages.models import translator_of
from spa_nmt.pipeline.stages.task import Result, Task
from spa_nmt.translate.translator import WINDOW


def self_translate(task: Task) -> Result:
    """An evaluation set, or one shard of the corpus, in the form that it came in."""
    translator = translator_of(task)

    def translated(sources: list[str]) -> list[str]:
        return [" ".join(record.best.text.split()) for record in translator.records(sources)]

    if task.get("set"):
        sources = task.text_set(task["set"])["sources"]
        write_json(task.folder / SET, {"sources": sources, "references": translated(sources)})
        return {}
    (index, shards), collected, tick = task["shard"], task.result(task["corpus"]), Ticker()
    first, last = (collected["pairs"] * n // shards for n in (index, index + 1))
    pairs, done = read_pairs(task.path(task["corpus"]), first, last), 0
    with side_writers(task.folder, "txt") as (source_file, target_file):
        while window := list(islice(pairs, WINDOW)):
            own = iter(translated([source for source, target in window if not target]))
            source_file.writelines(f"{source}\n".encode() for source, _ in window)
            target_file.writelines(f"{target or next(own)}\n".encode() for _, target in window)
            tick(f"{task.job.label}: {(done := done + len(window)):,} of {last - first:,} lines")
    return {"pairs": done, "dropped": collected["dropped"] if index == 0 else {}}
