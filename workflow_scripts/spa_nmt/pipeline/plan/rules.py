"""What the plan knows of the rules in rules/: where their jobs work, and which need a GPU."""

from typing import NamedTuple


class FolderRule(NamedTuple):
    """A rule whose jobs each work in a folder that is named after a hash of their settings."""

    prefix: str  # of those folders
    version: int  # raise it when the rule's earlier results are wrong
    hashed_as: str = ""  # an earlier name of the rule, which keeps its folders' names as they were


TRAINING_RULES = ("train_standard", "train_cycle", "train_student", "train_refit", "train_further")
GPU_RULES = (
    *TRAINING_RULES,
    "self_translate",
    "store",
    "fit_encoder",
    "decode",
    "score",
    "calibrate",
    "check_student",
    "run_metricx",
)
# These read the corpus with the reviewer. They use a GPU only if they are given one.
REVIEWING_RULES = ("fit_first_pass", "review_pairs")
# On a cluster, several jobs of one of these rules share a submission.
SHORT_RULES = ("fit_encoder", "decode", "score", "calibrate", "check_student", "bundle")
# Other jobs wait for those of these rules, so Snakemake starts them first.
PRIORITIES = dict.fromkeys((*TRAINING_RULES, "store"), 10)
THREADED_LIBRARIES = ("OMP", "MKL", "OPENBLAS")  # each is told a rule's threads by a variable
# Other names for rules, in profiles and in Snakemake's options. The more general come first.
ALIASES = {"gpu_jobs": GPU_RULES, "train": TRAINING_RULES}

FOLDER_RULES = {
    "collect": FolderRule("corpus/collect-", 1),
    "fit_first_pass": FolderRule("corpus/first-pass-", 1),
    "review_pairs": FolderRule("corpus/risks-", 1),
    "cut_corpus": FolderRule("corpus/filtered-", 1),
    "self_translate": FolderRule("corpus/translated-", 1),
    "tokenise": FolderRule("corpus/tokenise-", 1),
    "vocabulary": FolderRule("corpus/vocabulary-", 1),
    "binarise": FolderRule("corpus/binarise-", 1),
    "merge": FolderRule("corpus/data-bin-", 1),
    "read_set": FolderRule("sets/text-", 1),
    "describe_set": FolderRule("sets/counts-", 1),
    "read_labels": FolderRule("sets/labels-", 1),
    "hold_out": FolderRule("pool/held-out-", 1),
    "gather_pool": FolderRule("pool/text-", 1),
    "choose_sentences": FolderRule("pool/chosen-", 1),
    "mix_bought": FolderRule("pool/data-bin-", 1),
    "import_model": FolderRule("pretrained/", 1, hashed_as="adopt"),
    **dict.fromkeys(TRAINING_RULES, FolderRule("models/", 1, hashed_as="train")),
    "store": FolderRule("stores/", 1),
    "fit_encoder": FolderRule("encoders/", 1),
    "decode": FolderRule("records/", 1),
    "score": FolderRule("scores/", 1),
    "ask_judge": FolderRule("rulings/server-", 1),
    "run_metricx": FolderRule("rulings/metricx-", 1),
    "select": FolderRule("selection/", 1),
    "calibrate": FolderRule("calibration/", 1),
    "check_student": FolderRule("checks/", 1),
}
# The other rules publish: bundles, tables and the report have names that people can guess.
# Snakemake makes one again when its job's key changes, and this version is part of that key.
PUBLISHING_VERSION = 1
TABLE_RULE_PREFIX = "tabulate_"


def rule_group(rule: str) -> str:
    """Returns the name under which a summary lists the rule. The tables share one line."""
    return "tables" if rule.startswith(TABLE_RULE_PREFIX) else rule
