"""The table that `spa plan` prints: each rule's jobs, disk space and time."""

from collections.abc import Iterable, Sequence

from spa_nmt.common.files import human_size
from spa_nmt.pipeline.config.basics import hub_model_of
from spa_nmt.pipeline.plan.graph import Job, Plan
from spa_nmt.pipeline.plan.rules import GPU_RULES, TRAINING_RULES, rule_group
from spa_nmt.pipeline.run.adapter_costs import AdapterCosts
from spa_nmt.pipeline.run.estimate import Estimator
from spa_nmt.pipeline.run.speeds import load_speeds, speeds_path
from spa_nmt.tables.grids import Grid


def by_rule(jobs: Iterable[Job]) -> dict[str, list[Job]]:
    """Groups jobs by their rule, with all tables in one group."""
    groups: dict[str, list[Job]] = {}
    for job in jobs:
        groups.setdefault(rule_group(job.rule), []).append(job)
    return groups


def plan_overview(plan: Plan, jobs: Sequence[Job]) -> str:
    """Returns the table in Markdown, and a line that says where its hours come from."""
    speeds = load_speeds(plan)
    estimator = Estimator(plan, speeds)
    groups = {**by_rule(jobs), "total": list(jobs)}
    rows = [_row(plan, estimator, name, group) for name, group in groups.items()]
    if plan.config["engine"]["device"] == "cpu":
        unit = "Core-hours"
    else:
        unit = "GPU-hours" if speeds else "A100-hours"
    grid = Grid(_title(plan, estimator), ["Rule", "Jobs", "Left", "Disk", f"{unit} left"], rows)

    if speeds:
        basis = "The hours follow the speeds that the preflight measured."
    elif speeds_path(plan).exists():
        basis = "The hours are a guess: the last preflight had another model, batch or device."
    else:
        basis = "The hours are a guess, until `spa run preflight` has measured the speeds."
    overview = f"{grid.markdown()}\n{basis}\n"
    if estimator.adapters and any(job.rule in TRAINING_RULES for job in jobs):
        overview += _adapter_sizes(plan, estimator.adapters)
    return overview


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
    timed = pending
    if plan.config["engine"]["device"] == "cuda":
        timed = [job for job in pending if job.rule in GPU_RULES]
    disk = sum(estimator.cost(job).disk for job in jobs)
    hours = sum(estimator.cost(job).seconds for job in timed) / 3600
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
