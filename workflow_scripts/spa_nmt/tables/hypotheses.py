"""Each system's translations as plain text, a line for each line of each set."""

from collections.abc import Collection

from spa_nmt.common.files import atomic_folder
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.quality import translations

INDEX = "hypotheses/index.tsv"


def inputs(experiment: Experiment, decoded: Collection[str]) -> Inputs:
    """The test sets, and the out-of-domain sets that are among the jobs `decoded` anyway."""
    files = [
        {"system": system, "seed": seed, "set": name, "records": ref}
        for system in experiment.compare
        for seed, model in enumerate(experiment.runs(system), 1)
        for name, ref in experiment.records(model, experiment.tests + experiment.ood).items()
        if name in experiment.tests or ref in decoded
    ]
    return {"files": files}


def write(task: Task) -> None:
    index = ["system\tseed\tset\tfile"]
    with atomic_folder((task.root / INDEX).parent) as folder:
        for file in task["files"]:
            name = f"{file['system']}/seed{file['seed']}/{file['set']}.txt"
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            lines = (
                f"{' '.join(text.splitlines())}\n" for text in translations(task, file["records"])
            )
            (folder / name).write_text("".join(lines), "utf-8")
            index.append(f"{file['system']}\t{file['seed']}\t{file['set']}\t{name}")
        (folder / "index.tsv").write_text("\n".join([*index, ""]), "utf-8")
