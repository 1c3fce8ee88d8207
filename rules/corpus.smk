rule collect:
    """Read every training source into one pair of files."""
    output: flow.folder("collect", leaves=["source.txt", "target.txt"])
    log: flow.log()
    benchmark: flow.benchmark()
    resources: mem_mb=2000, runtime=120, gpu=0
    shell: stage("corpus:collect")


rule fit_first_pass:
    """Fit the filter's quick estimate to the reviewer's risks, on a sample of the corpus."""
    input:
        corpus=made_by("collect"),
    output: flow.folder("fit_first_pass", leaves=["first_pass.json"])
    log: flow.log()
    benchmark: flow.benchmark()
    resources: mem_mb=4000, runtime=60, gpu=0
    shell: stage("reviewing:fit_first_pass")


rule review_pairs:
    """Give each pair of one shard its risk. It resumes, and uses a GPU if it is given one."""
    input:
        corpus=made_by("collect"),
        first_pass=made_by("fit_first_pass"),
    output: flow.folder("review_pairs", leaves=["risks.tsv"])
    log: flow.log()
    benchmark: flow.benchmark()
    resources: mem_mb=4000, runtime=240, gpu=0, nodes=1
    shell: stage("reviewing:review_pairs")


rule cut_corpus:
    """Keep the pairs that `data.filter` asks for, and list the others."""
    input:
        corpus=made_by("collect"),
        shards=made_by("review_pairs"),
    output: flow.folder("cut_corpus", leaves=["source.txt", "target.txt", "dropped.tsv"])
    log: flow.log()
    benchmark: flow.benchmark()
    resources: mem_mb=2000, runtime=120, gpu=0
    shell: stage("cutting:cut_corpus")


rule filter:
    input: flow.target("filter")
    localrule: True


rule self_translate:
    """Translate a shard or a set that has no target side, with the pretrained model."""
    input:
        checkpoints=made_by("import_model"),
        vocabulary=made_by("vocabulary"),
        corpus=made_by("collect", "cut_corpus"),
        set=made_by("read_set"),
    output: flow.folder("self_translate", leaves=["source.txt", "target.txt", "set.json"])
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads("self_translate")
    resources: mem_mb=16000, runtime=240, gpu=flow.gpus("self_translate"), nodes=1
    shell: stage("self_translation:self_translate")


rule tokenise:
    """Split one shard into words, drop pairs by their length, and count the words."""
    input:
        corpus=made_by("collect", "cut_corpus", "self_translate"),
        vocabulary=made_by("vocabulary"),
    output: flow.folder("tokenise", leaves=["*.txt", "*.counts"])
    log: flow.log()
    benchmark: flow.benchmark()
    resources: mem_mb=4000, runtime=120, gpu=0
    shell: stage("corpus:tokenise")


rule vocabulary:
    """Learn BPE and the dictionaries, or copy those of a pretrained model."""
    input:
        shards=made_by("tokenise"),
    output: flow.folder("vocabulary", leaves=["text.json", "source.*", "target.*", "huggingface.*"])
    log: flow.log()
    benchmark: flow.benchmark()
    resources: mem_mb=8000, runtime=240, gpu=0
    shell: stage("vocabulary:vocabulary")


rule binarise:
    """Turn the words of one shard into the ids of their subwords."""
    input:
        shard=made_by("tokenise"),
        vocabulary=made_by("vocabulary"),
    output: flow.folder("binarise", leaves=["*.ids", "*.sizes"])
    log: flow.log()
    benchmark: flow.benchmark()
    resources: mem_mb=2000, runtime=120, gpu=0
    shell: stage("binarising:binarise")


rule merge:
    """Join the shards into the files that fairseq trains on."""
    input:
        parts=made_by("binarise"),
        valid=made_by("read_set", "self_translate"),
        vocabulary=made_by("vocabulary"),
    output: flow.folder("merge", leaves=["dict.*.txt", "*.bin", "*.idx", "unigrams.npy"])
    log: flow.log()
    benchmark: flow.benchmark()
    localrule: True
    resources: mem_mb=4000, runtime=60, gpu=0
    shell: stage("binarising:merge")


rule read_set:
    """Read one evaluation set."""
    output: flow.folder("read_set", leaves=["set.json"])
    log: flow.log()
    benchmark: flow.benchmark()
    localrule: True
    resources: mem_mb=1000, runtime=10, gpu=0
    shell: stage("sets:read_set")


rule read_labels:
    """Read one set of people's judgements."""
    output: flow.folder("read_labels", leaves=["labels.json"])
    log: flow.log()
    benchmark: flow.benchmark()
    localrule: True
    resources: mem_mb=1000, runtime=10, gpu=0
    shell: stage("sets:read_labels")


rule describe_set:
    """Count a set's tokens, and its overlap with the training text, into the job's result."""
    input:
        set=made_by("read_set"),
        vocabulary=made_by("vocabulary"),
        corpus=made_by("collect", "cut_corpus"),
    output: flow.folder("describe_set", leaves=[])
    log: flow.log()
    benchmark: flow.benchmark()
    localrule: True
    resources: mem_mb=1000, runtime=10, gpu=0
    shell: stage("sets:describe_set")


rule prepare:
    input: flow.target("prepare")
    localrule: True
