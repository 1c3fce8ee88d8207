"""The reviewer's answer for one translation."""

import math
from dataclasses import dataclass, field
from typing import Any

from spa_nmt.review.findings import Finding


@dataclass
class Verdict:
    """One row of `spa review`. docs/review.md explains each field."""

    line: int
    source: str
    translation: str
    risk: float | None = None
    needs_review: bool = False
    findings: list[Finding] = field(default_factory=list)
    id: str | None = None  # in a file of strings
    unjudged: str | None = None  # why there is no risk

    @property
    def review_reasons(self) -> list[str]:
        """The messages of the findings, each once."""
        return list(dict.fromkeys(finding.message for finding in self.findings))

    @property
    def doubt(self) -> float:
        """The figure by which rows are ranked, worst first. It is -inf without a risk."""
        return -math.inf if self.risk is None else self.risk

    def to_dict(self) -> dict[str, Any]:
        """Returns the row as `--format jsonl` writes it."""
        return {**vars(self), "findings": [finding.to_dict() for finding in self.findings]}
