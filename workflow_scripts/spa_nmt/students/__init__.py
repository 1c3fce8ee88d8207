"""Students, which are single networks that learn an ensemble's spread, and their losses."""

from spa_nmt.students import builtin
from spa_nmt.students.base import Outputs, Student, get_student, register_student

__all__ = ["Outputs", "Student", "builtin", "get_student", "register_student"]
