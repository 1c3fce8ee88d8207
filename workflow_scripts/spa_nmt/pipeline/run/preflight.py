"""Ends a preflight: reports what each rule used, keeps the speeds, and frees the disk."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from spa_nmt.common.files import human_size, write_text
from spa_nmt.pipeline.plan.graph import Job, Plan
from spa_nmt.pipeline.plan.rules import FOLDER_RULES, TRAINING_RULES
from spa_nmt.pipeline.plan.usage import Usage
from spa_nmt.pipeline.run.estimate import Estimator
from spa_nmt.pipeline.run.overview import by_rule, plan_overview
from spa_nmt.pipeline.run.speeds import Speed, save_speeds
from spa_nmt.tables.grids import Grid

SUMMARY = "preflight.md"
SAFE_MEMORY_SHARE = 0.8  # the real corpus's index takes memory that a preflight's does not
# Their jobs save their work and go on after the time limit. Any other job would be lost.
_RESUMING_RULES = (*TRAINING_RULES, "review_pairs")
# A preflight's models are useless and as large as the real ones. Its tables and logs stay.
_DISCARDED_FOLDERS = {
    *(rule.prefix.partition("/")[0] for rule in FOLDER_RULES.values()),
    *("bundles", "tensorboard", "systems", "data", "filter"),
}


@dataclass(frozen=True)
class Allowance:
    """What a rule's jobs ask the scheduler for."""

    memory_bytes: int | None
    minutes: float | None
    devices: int  # its GPUs, or else its cores


@dataclass(frozen=True)
class RuleSummary:
    rule: str
    usages: list[Usage]
    allowance: Allowance
    longest_real_minutes: float

    @property
    def peak_bytes(self) -> int:
        return max(usage.peak_bytes for usage in self.usages)

    def cells(self) -> dict[str, str]:
        peak_gpu_bytes = max(usage.peak_gpu_bytes for usage in self.usages)
        tokens = sum(usage.tokens for usage in self.usages)
        token_seconds = sum(usage.token_seconds for usage in self.usages)
        memory_bytes = self.allowance.memory_bytes
        return {
            "Rule": self.rule,
            "Device": "; ".join(sorted({usage.device for usage in self.usages})),
            "Jobs": str(len(self.usages)),
            "Peak memory": human_size(self.peak_bytes),
            "Asked for": human_size(memory_bytes) if memory_bytes else "",
            "Peak GPU memory": human_size(peak_gpu_bytes) if peak_gpu_bytes else "",
            "Seconds a job": f"{fmean(usage.wall_seconds for usage in self.usages):.1f}",
            "Tokens a second": f"{tokens / token_seconds:,.0f}" if token_seconds else "",
        }

    def warnings(self) -> Iterator[str]:
        memory_bytes = self.allowance.memory_bytes
        if memory_bytes and self.peak_bytes > SAFE_MEMORY_SHARE * memory_bytes:
            yield (
                f"Warning: {self.rule} took {human_size(self.peak_bytes)} and asks for "
                f"{human_size(memory_bytes)}. Raise its `mem_mb`."
            )
        minutes = self.allowance.minutes
        if minutes and self.longest_real_minutes > minutes and self.rule not in _RESUMING_RULES:
            yield (
                f"Warning: a real job of {self.rule} should take about "
                f"{self.longest_real_minutes:,.0f} minutes, and it asks for {minutes:,g}. "
                "On a cluster, raise its `runtime`."
            )


def finish_preflight(plan: Plan, real_plan: Plan, allowances: Mapping[str, Allowance]) -> None:
    """`allowances` are by rule. Since the models are removed, the next preflight starts afresh."""
    jobs_by_rule = by_rule(plan.jobs_for("all"))
    usages = {
        rule: [Usage.load(plan.root, job) for job in jobs] for rule, jobs in jobs_by_rule.items()
    }
    estimator = Estimator(plan)
    speeds = {rule: _speed(estimator, jobs_by_rule[rule], usages[rule]) for rule in usages}
    save_speeds(real_plan, speeds)

    real_estimator = Estimator(real_plan, speeds)
    real_jobs_by_rule = by_rule(real_plan.jobs_for("all"))
    summaries = []
    for rule, jobs in jobs_by_rule.items():
        allowance = allowances[jobs[0].rule]
        real_seconds = [real_estimator.cost(job).seconds for job in real_jobs_by_rule.get(rule, [])]
        longest_minutes = max(real_seconds, default=0) / allowance.devices / 60
        summaries.append(RuleSummary(rule, usages[rule], allowance, longest_minutes))

    parts = [
        _usage_grid(real_plan, summaries).markdown(),
        plan_overview(real_plan, real_estimator, real_plan.jobs_for("all")),
        *(f"{warning}\n" for summary in summaries for warning in summary.warnings()),
    ]
    text = "\n".join(parts)
    write_text(plan.root / SUMMARY, text)
    for name in _DISCARDED_FOLDERS:
        shutil.rmtree(plan.root / name, ignore_errors=True)
    print(f"\n{text}\nThe preflight passed. This summary is in {plan.root / SUMMARY}.", flush=True)


def _speed(estimator: Estimator, jobs: Sequence[Job], usages: Sequence[Usage]) -> Speed:
    operations = sum(
        usage.tokens * estimator.operations_per_token(job)
        for job, usage in zip(jobs, usages, strict=True)
    )
    token_seconds = sum(usage.token_seconds for usage in usages)
    fixed_seconds = fmean(max(0, usage.device_seconds - usage.token_seconds) for usage in usages)
    return Speed(fixed_seconds, operations / token_seconds if token_seconds else None)


def _usage_grid(real_plan: Plan, summaries: Sequence[RuleSummary]) -> Grid:
    """Leaves out the columns that no rule fills, such as GPU memory on a CPU."""
    lines = [summary.cells() for summary in summaries]
    header = [heading for heading in lines[0] if any(line[heading] for line in lines)]
    unit = "GPU" if real_plan.config["engine"]["device"] == "cuda" else "core"
    title = (
        f"The preflight of {real_plan.config['name']}. Speeds are in target tokens, for one {unit}"
    )
    return Grid(title, header, [[line[heading] for heading in header] for line in lines], 2)
