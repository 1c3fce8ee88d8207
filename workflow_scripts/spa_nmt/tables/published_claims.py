"""What the papers found, each as a comparison that an experiment can repeat."""

from typing import NamedTuple

DEEP = "deep_ensemble"
SNAPSHOT = "snapshot_ensemble"
LAPLACE = "spa_laplace"
SPA_STUDENTS = ("spa_categorical", "spa_dirichlet", "spa_gaussian", LAPLACE)

# The names of the figures that claims compare.
BLEU = "BLEU"
GAIN = "BLEU over the teacher's"
RETENTION_AREA = "mean BLEU of the retention curve"


def mean_auroc(measure: str) -> str:
    return f"mean AUROC of {measure}"


def auroc_on(measure: str, ood: str) -> str:
    return f"AUROC of {measure} on {ood}"


def first_two_members(ensemble: str) -> str:
    """Returns the name under which an ensemble of only its first two members is compared."""
    return f"{ensemble}, two members"


class Claim(NamedTuple):
    """Says that, in each of the figures, the first subject of each pair is above the second.

    A subject is a system or a measure. A `level` claim says instead that the two do not differ.
    """

    text: str
    figures: list[str]
    pairs: list[tuple[str, str]]
    level: bool = False


def published_claims(ood_sets: list[str]) -> list[Claim]:
    mean_aurocs = [mean_auroc("TU"), mean_auroc("KU")]
    more_against_fewer = [(name, first_two_members(name)) for name in (SNAPSHOT, DEEP)]
    of_less_diverse_teachers = ("self_distillation", "limited_student", "spa_categorical")
    return [
        Claim(
            "Ensembles translate better than one model",
            [BLEU],
            [(SNAPSHOT, "standard"), (DEEP, "standard")],
        ),
        Claim("The deep ensemble translates better than the snapshots", [BLEU], [(DEEP, SNAPSHOT)]),
        Claim("Self-distillation beats its teacher", [BLEU], [("self_distillation", "standard")]),
        Claim(
            "SPA students beat their teacher",
            [BLEU],
            [(student, SNAPSHOT) for student in SPA_STUDENTS],
        ),
        Claim(
            "SPA students beat the deep ensemble",
            [BLEU],
            [(student, DEEP) for student in SPA_STUDENTS],
        ),
        Claim(
            "Students of less diverse teachers gain more",
            [GAIN],
            [(student, "distillation") for student in of_less_diverse_teachers],
        ),
        Claim(
            "S2D translates as the standard model does", [BLEU], [("s2d", "standard")], level=True
        ),
        Claim(
            "Storing only the top k costs no BLEU",
            [BLEU],
            [(LAPLACE, "spa_laplace_full")],
            level=True,
        ),
        Claim("More members translate better", [BLEU], more_against_fewer),
        Claim("More members detect no better", mean_aurocs, more_against_fewer, level=True),
        Claim(
            "Snapshots detect as well as the deep ensemble",
            mean_aurocs,
            [(SNAPSHOT, DEEP)],
            level=True,
        ),
        Claim(
            "The Laplace student detects better than its teacher",
            mean_aurocs,
            [(LAPLACE, SNAPSHOT)],
        ),
        Claim(
            "The Laplace student detects better than the deep ensemble",
            mean_aurocs + [auroc_on("KU", ood) for ood in ood_sets],
            [(LAPLACE, DEEP)],
        ),
        Claim(
            "Laplace detects best, then Gaussian, then Dirichlet",
            mean_aurocs,
            [(LAPLACE, "spa_gaussian"), ("spa_gaussian", "spa_dirichlet")],
        ),
        Claim(
            "S2D's KU detects less well than the deep ensemble's",
            [mean_auroc("KU")],
            [(DEEP, "s2d")],
        ),
        Claim(
            "bleu_variance is the best of the poster's measures",
            [RETENTION_AREA],
            [("bleu_variance", "beam_score"), ("bleu_variance", "sequence_probability")],
        ),
    ]
