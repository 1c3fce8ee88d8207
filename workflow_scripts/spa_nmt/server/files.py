"""What the routes do with a user's file. It lives only as long as the request."""

import re
from collections.abc import Sequence
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.documents.base import Document, Policy, UnitError
from spa_nmt.documents.registry import open_document
from spa_nmt.documents.work import Outcome, record_results, units_to_review, units_to_translate
from spa_nmt.review.findings import Languages
from spa_nmt.review.verdict import Verdict
from spa_nmt.server.detecting import likeliest
from spa_nmt.server.jobs import Job
from spa_nmt.server.service import AUTO, Model, Service
from spa_nmt.translate.rows import Row


class RowError(SpaError):
    """An error about one row. `line` is its place among the file's units, counting from 1."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


def row_error(document: Document, error: UnitError) -> RowError:
    """Returns an error about a unit as one that leads to its row."""
    line = (document.position_of(error.key) or 0) + 1
    return RowError(f"{error} (This is segment {line}.)", line)


def download_name(name: str) -> str:
    """Returns the name of a translated file. A template has become a catalogue."""
    return re.sub(r"(?i)\.pot$", ".po", name)


def opened_for_model(
    service: Service, name: str, content: bytes, options: dict[str, Any], source: str, target: str
) -> tuple[Document, Model]:
    """Opens a file in the languages of the model that fits it."""
    if source.lower() == AUTO:
        candidates = service.sources_into(target)
        source = candidates[0]
        if len(candidates) > 1:
            document = open_document(name, content, ("", target), options)
            sources = (unit.source for unit in document.units)
            source = document.declared[0] or likeliest(sources, candidates).language
    model = service.model(source, target)
    return open_document(name, content, model.languages, options), model


def translate_document(
    service: Service, job: Job, model: Model, document: Document, overwrite: bool = False
) -> tuple[list[Row], Outcome]:
    """Fills and marks the units that lack a translation, or with `overwrite` all."""
    policy = Policy(overwrite=overwrite)
    units = units_to_translate(document, model.languages, policy)
    service.limits.check_file(unit.source.text for unit in units)
    rows = model.translate(job, [unit.source for unit in units])
    return rows, record_results(document, units, rows, policy, model.target)


def review_document(
    service: Service, job: Job, languages: Languages, document: Document
) -> tuple[Sequence[Row | Verdict], Outcome]:
    """Marks the units whose translations are doubtful."""
    units = units_to_review(document, languages)
    service.limits.check_file(unit.source.text for unit in units)
    sources = [unit.source for unit in units]
    rows = service.judge(job, languages, sources, [unit.given for unit in units])
    return rows, record_results(document, units, rows, Policy())
