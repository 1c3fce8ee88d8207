"""Plans the jobs of `data.filter`. Only the last one knows the limit, and it judges nothing."""

from spa_nmt.common.files import file_hash
from spa_nmt.common.planned import Ref
from spa_nmt.pipeline.config.basics import Config, languages
from spa_nmt.pipeline.config.filtering import LIMITS
from spa_nmt.pipeline.plan.graph import Graph
from spa_nmt.review.head import SHIPPED

FIT = "first_pass.json"
DROPPED = "dropped.tsv"
SAMPLE_PAIRS = 1500  # to which the first pass is fitted
CHARACTERS_PER_TOKEN = 5  # these jobs know no subwords, and the estimates count in those


def filtered(graph: Graph, config: Config, corpus: Ref) -> Ref:
    """Returns the corpus without the pairs that the filter drops."""
    options = config["data"]["filter"]
    head = options.get("head")
    judging = {
        "corpus": corpus,
        "languages": languages(config),
        "head": head["sha256"] if head else file_hash(SHIPPED),
    }
    fit = None
    if options["first_pass"]:
        fit = graph.add("fit_first_pass", "", "fit the filter", judging, head=head) / FIT
    count = config["data"]["shards"]
    shards = []
    for index in range(count):
        settings = {**judging, "first_pass": fit, "shard": [index, count]}
        label = f"review the corpus, {index + 1}/{count}"
        shards.append(graph.add("review_pairs", str(index + 1), label, settings, head=head))
    limit = {name: options[name] for name in LIMITS if name in options}
    cut = graph.add(
        "cut_corpus", "", "cut the corpus", {"corpus": corpus, "shards": shards, **limit}
    )
    graph.link(f"filter/{DROPPED}", cut / DROPPED)
    return cut
