"""What the papers call each system. Those that are ours are named in the same manner."""

_PAPER_NAMES = {
    "standard": "Standard",
    "adapted": "Adapted",
    "sampled": "Sampled",
    "mc_dropout": "MC Dropout",
    "self_distillation": "Self distillation",
    "s2d": "Self-distribution dist.",
    "deep_ensemble": "Deep Ensemble",
    "distillation": "Distillation",
    "limited_ensemble": "Limited Ensemble",
    "limited_student": "Limited student",
    "snapshot_ensemble": "Snapshot Ensemble",
    "spa_categorical": "SPA (Categorical)",
    "spa_dirichlet": "SPA (Dirichlet)",
    "spa_gaussian": "SPA (Gaussian)",
    "spa_laplace": "SPA (Laplace)",
    "spa_laplace_refit": "SPA (Laplace), refit",
    "spa_head": "SPA (scale head)",
    "trivial": "No model",
}
SYSTEM_HEADINGS = ("System", "Teacher", "Student", "Against")  # of the columns that name one


def paper_name(label: str) -> str:
    """Renames the system in a label such as "deep_ensemble, two members". A variant keeps its."""
    system, comma, remark = label.partition(",")
    return _PAPER_NAMES.get(system, system) + comma + remark
