"""What `spa plan` prints: the cost of each rule and each system, and the time by the clock."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from spa_nmt.common.files import human_size
from spa_nmt.pipeline.config.basics import hub_model_of
from spa_nmt.pipeline.plan.graph import Job, Plan
from spa_nmt.pipeline.plan.rules import (
    GPU_RULES,
    REVIEWING_RULES,
    SHORT_RULES,
    TRAINING_RULES,
    rule_group,
)
from spa_nmt.pipeline.run.adapter_costs import AdapterCosts
from spa_nmt.pipeline.run.batches import batches_of
from spa_nmt.pipeline.run.clock import clock_seconds
from spa_nmt.pipeline.run.estimate import Estimator
from spa_nmt.pipeline.run.judge_costs import what_is_sent
from spa_nmt.pipeline.run.speeds import speeds_path
from spa_nmt.tables.grids import Grid


def by_rule(jobs: Iterable[Job]) -> dict[str, list[Job]]:
    """Groups jobs by their rule, with all tables in one group."""
    groups: dict[str, list[Job]] = {}
    for job in jobs:
        groups.setdefault(rule_group(job.rule), []).append(job)
    return groups


def plan_overview(plan: Plan, estimator: Estimator, jobs: Sequence[Job]) -> str:
    """Returns the table in Markdown, and a line that says where its hours come from."""
    groups = {**by_rule(jobs), "total": list(jobs)}
    rows = [_row(plan, estimator, name, group) for name, group in groups.items()]
    header = ["Rule", "Jobs", "Left", "Disk", f"{_unit(plan, estimator)} left"]
    grid = Grid(_title(plan, estimator), header, rows)

    if estimator.measured:
        basis = "The hours follow the speeds that the preflight measured."
    elif speeds_path(plan).exists():
        basis = "The hours are a guess: the last preflight had another model, batch or device."
    else:
        basis = "The hours are a guess, until `spa run preflight` has measured the speeds."
    overview = f"{grid.markdown()}\n{basis}\n"
    if plan.config["engine"]["device"] == "cuda":
        overview += _filter_hours(plan, estimator, jobs)
    if estimator.adapters and any(job.rule in TRAINING_RULES for job in jobs):
        overview += _adapter_sizes(plan, estimator.adapters)
    return overview + what_is_sent(plan, jobs)


def systems_overview(plan: Plan, estimator: Estimator, jobs: Sequence[Job]) -> str:
    """Returns a table of what each system has left to do, with and without the work it shares."""
    asked_by_system: dict[str, list[str]] = {}
    systems_by_job = plan.systems_by_job()
    for job in jobs:
        for system in systems_by_job.get(job.name, []):
            asked_by_system.setdefault(system, []).append(job.name)
    needed_by_system = {
        system: plan.graph.behind(asked_by_system[system])
        for system in plan.config["compare"]
        if system in asked_by_system
    }
    if not needed_by_system:
        return ""
    users = Counter(job.name for needed in needed_by_system.values() for job in needed)
    rows = []
    for system, needed in needed_by_system.items():
        unshared = [job for job in needed if users[job.name] == 1]
        rows.append(
            [system, *(f"{_hours_left(plan, estimator, part):.2f}" for part in (needed, unshared))]
        )
    header = ["System", "By itself", "Saved by leaving it out"]
    return Grid(f"{_unit(plan, estimator)} left for each system", header, rows).markdown()


def schedule_overview(
    plan: Plan,
    estimator: Estimator,
    jobs: Sequence[Job],
    gpus_by_rule: Mapping[str, int],
    gpu_count: int | None,
) -> str:
    """Says how long the jobs take on so many GPUs, or else on all that they can use."""
    pending = [job for job in jobs if not plan.is_done(job)]
    gpu_jobs = [job for job in pending if gpus_by_rule[job.rule]]
    seconds = clock_seconds(
        pending,
        lambda job: estimator.cost(job).seconds,
        lambda job: gpus_by_rule[job.rule],
        gpu_count or sum(gpus_by_rule[job.rule] for job in gpu_jobs),
    )
    hours = seconds / 3600
    duration = f"{hours / 24:.1f} days" if hours >= 48 else f"{hours:.1f} hours"
    gpus = f"{gpu_count} GPU(s)" if gpu_count else "all the GPUs that it can use (see --gpus)"
    short_jobs = [job for job in gpu_jobs if job.rule in SHORT_RULES]
    batches = batches_of(plan, short_jobs, estimator)
    return (
        f"With {gpus}, this takes {duration} by the clock, besides the queue and the preparation "
        f"of text.\nOn SLURM, its {len(short_jobs)} short GPU jobs are submitted as {len(batches)}."
    )


def _unit(plan: Plan, estimator: Estimator) -> str:
    if plan.config["engine"]["device"] == "cpu":
        return "Core-hours"
    return "GPU-hours" if estimator.measured else "A100-hours"


def _hours_left(plan: Plan, estimator: Estimator, jobs: Sequence[Job]) -> float:
    timed = [job for job in jobs if not plan.is_done(job)]
    if plan.config["engine"]["device"] == "cuda":
        timed = [job for job in timed if job.rule in GPU_RULES]
    return sum(estimator.cost(job).seconds for job in timed) / 3600


def _filter_hours(plan: Plan, estimator: Estimator, jobs: Sequence[Job]) -> str:
    """The table counts only the rules that need a GPU, and this work may be long without one."""
    pending = [job for job in jobs if job.rule in REVIEWING_RULES and not plan.is_done(job)]
    if not pending:
        return ""
    hours = sum(estimator.cost(job).seconds for job in pending) / 3600
    return (
        f"Besides, data.filter takes {hours:.2f} hours in all, in {len(pending)} job(s) that need "
        "no GPU.\n"
    )


def _adapter_sizes(plan: Plan, costs: AdapterCosts) -> str:
    memory = costs.training_memory()
    place = "each GPU" if plan.config["engine"]["device"] == "cuda" else "each process"
    base = f"{human_size(memory.base)} for the base"
    if plan.config["training"].get("fsdp"):
        base += ", less what `fsdp` leaves to the others"
    return (
        f"A snapshot is an adapter of {human_size(costs.checkpoint_bytes(has_head=False))}. "
        f"By a rough count, training takes {human_size(sum(memory))} in {place}: {base}; "
        f"{human_size(memory.adapter)} for an adapter and its optimiser; and "
        f"{human_size(memory.activations)} for the activations of training.max_tokens.\n"
    )


def _row(plan: Plan, estimator: Estimator, name: str, jobs: Sequence[Job]) -> list[str]:
    pending = [job for job in jobs if not plan.is_done(job)]
    disk = sum(estimator.cost(job).disk for job in jobs)
    hours = _hours_left(plan, estimator, jobs)
    return [
        name,
        str(len(jobs)),
        str(len(pending)),
        human_size(disk) if disk else "",
        f"{hours:.2f}" if hours else "",
    ]


def _title(plan: Plan, estimator: Estimator) -> str:
    config = plan.config
    hub_model = hub_model_of(config)
    model = hub_model["name"] if hub_model else f"a {config['model']['size']} model"
    tokens, method = estimator.corpus_size
    corpus = f"{config['data']['pairs']:,} pairs, {tokens:,.0f} target tokens ({method})"
    return f"{config['name']}: {corpus}, {model}"
