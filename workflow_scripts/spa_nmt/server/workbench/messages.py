"""Rewords messages for the page, which has fields where the command line has flags."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from spa_nmt.common.errors import SpaError
from spa_nmt.documents.base import ChoiceError
from spa_nmt.server.requests import FieldError

_CLAUSE_END = re.compile(r"(?<=[.;])\s+")
_FLAG = re.compile(r"(?<!\S)--[a-z]")
_COMMAND = re.compile(r"`[^`]*`")  # a whole command is advice that a reader can follow as it is
# By the option that a file needs: the page's field for it, and what to say.
_CHOICES = {
    "columns": ("columns", "Choose the columns below."),
    "sheet": ("sheet", "Choose a sheet below."),
    "separator": ("separator", "Choose the separator below."),
    "overwrite": ("task", "Choose another language, or the task “Translate everything again”."),
}


def without_flags(message: str) -> str:
    """Returns a message without the sentences and clauses that advise a flag."""
    clauses = _CLAUSE_END.split(message)
    kept = [clause for clause in clauses if not _FLAG.search(_COMMAND.sub("", clause))]
    return re.sub(";$", ".", " ".join(kept)) or message


@contextmanager
def in_the_pages_words(name: str) -> Iterator[None]:
    """Rewords the errors of opening the file with this name."""
    try:
        yield
    except FieldError:
        raise
    except ChoiceError as error:
        if error.option == "encoding":
            message = (
                f"{name} is in another encoding. Choose it below: "
                "in western Europe and America, Excel saves CSV as Windows-1252."
            )
            raise FieldError(message, "encoding") from None
        field, advice = _CHOICES.get(error.option, (error.option, error.remedy))
        raise FieldError(f"{error.cause} {advice}", field) from None
    except SpaError as error:
        raise SpaError(without_flags(str(error))) from None
