for table in TABLES:

    rule:
        name:
            f"tabulate_{table}"
        input:
            flow.needs(f"tables/{table}.tsv"),
        output:
            flow.table_files(table),
        log:
            f"{flow.root}/logs/tables/{table}.tsv.log",
        params:
            key=flow.key(f"tables/{table}.tsv"),
        localrule: True
        resources:
            mem_mb=4000,
            runtime=60,
            gpu=0,
        shell:
            COMMAND

    rule:
        name:
            table
        input:
            flow.target(table),
        localrule: True


rule write_report:
    """One self-contained page."""
    input:
        flow.needs("report.html"),
    output:
        flow.root + "/report.html",
        flow.root + "/headline.md",
    log:
        flow.root + "/logs/report.html.log",
    params:
        key=flow.key("report.html"),
    localrule: True
    resources:
        mem_mb=4000,
        runtime=30,
        gpu=0,
    shell:
        COMMAND


rule report:
    input:
        flow.target("report"),
    localrule: True
