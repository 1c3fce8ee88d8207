rule hold_out:
    """Take a test set of the pool's domain from the pool itself."""
    input:
        parts=made_by("read_set"),
        corpus=made_by("collect", "cut_corpus"),
    output: flow.folder("hold_out", leaves=["set.json"])
    log: flow.log()
    benchmark: flow.benchmark()
    resources: mem_mb=4000, runtime=60, gpu=0
    shell: stage("pool:hold_out")


rule gather_pool:
    """Join the pool's sources, without what training has seen or an evaluation set nearly has."""
    input:
        parts=made_by("read_set"),
        sets=made_by("read_set", "hold_out"),
        corpus=made_by("collect", "cut_corpus"),
    output: flow.folder("gather_pool", leaves=["set.json"])
    log: flow.log()
    benchmark: flow.benchmark()
    resources: mem_mb=4000, runtime=60, gpu=0
    shell: stage("pool:gather_pool")


rule choose_sentences:
    """Take the pool's most doubtful sentences by one measure, up to the budget of words."""
    input:
        pool=made_by("gather_pool"),
        records=made_by("decode"),
        calibration=made_by("calibrate"),
    output: flow.folder("choose_sentences", leaves=["chosen.json"])
    log: flow.log()
    benchmark: flow.benchmark()
    localrule: True
    resources: mem_mb=4000, runtime=30, gpu=0
    shell: stage("acquiring:choose_sentences")


rule mix_bought:
    """Join the chosen pairs and some of the training pairs into the files that fairseq trains on."""
    input:
        pool=made_by("gather_pool"),
        choice=made_by("choose_sentences"),
        corpus=made_by("merge"),
        vocabulary=made_by("vocabulary"),
    output: flow.folder("mix_bought", leaves=["dict.*.txt", "*.bin", "*.idx"])
    log: flow.log()
    benchmark: flow.benchmark()
    localrule: True
    resources: mem_mb=4000, runtime=30, gpu=0
    shell: stage("acquiring:mix_bought")


rule train_further:
    """Train on from the standard model, with what one way has bought."""
    input:
        corpus=made_by("mix_bought"),
        start=made_by("import_model", "train_standard", "select"),
    output: flow.folder("train_further", leaves=TRAINED_FILES)
    log: flow.log()
    benchmark: flow.benchmark()
    threads: flow.threads("train_further")
    priority: flow.priority("train_further")
    resources: mem_mb=32000, runtime=240, gpu=flow.gpus("train_further"), nodes=1
    shell: stage("training:train")


rule write_chosen:
    """Write the chosen sentences for a translator: a file for each way and seed, and an index."""
    input:
        pool=made_by("choose_sentences"),
    output: f"{flow.root}/chosen/index.tsv"
    log: flow.log("chosen/index.tsv")
    benchmark: flow.benchmark("chosen")
    params: key=flow.key("chosen/index.tsv")
    localrule: True
    resources: mem_mb=2000, runtime=10, gpu=0
    shell: stage("publishing:write_chosen")
