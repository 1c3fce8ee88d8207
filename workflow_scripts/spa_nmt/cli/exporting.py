"""The handler of `spa export`."""

import tempfile
from argparse import Namespace
from pathlib import Path

from spa_nmt.common.artefacts import MANIFEST
from spa_nmt.common.errors import SpaError
from spa_nmt.common.plugins import load_plugin
from spa_nmt.common.progress import log
from spa_nmt.data.hub import HubModel
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.decoding import decoding_options
from spa_nmt.models.exporting import from_huggingface
from spa_nmt.models.huggingface.weights import export_weights

_LANGUAGES = ("source_lang", "target_lang")
_TEXT = "bpe_codes sentencepiece tokenizer normalize_punctuation escape split_hyphens lowercase truecase_model".split()
_SEARCH = ("beam", "lenpen", "max_len_a", "max_len_b")
# For each kind of input, the options that it needs and those that it may have.
_OPTIONS = {
    "checkpoint": (("dictionaries", *_LANGUAGES), (*_TEXT, *_SEARCH)),
    "huggingface": (_LANGUAGES, ("revision", "prefix", *_SEARCH)),
    "bundle": (("to",), ()),
}


def _check_options(options: Namespace) -> None:
    kind = next(kind for kind in _OPTIONS if getattr(options, kind) is not None)
    needed, allowed = _OPTIONS[kind]
    for name in dict.fromkeys(
        name for groups in _OPTIONS.values() for group in groups for name in group
    ):
        given, flag = getattr(options, name) is not None, f"--{name.replace('_', '-')}"
        if name in needed and not given:
            raise SpaError(f"--{kind} needs {flag} as well.")
        if given and name not in (*needed, *allowed):
            raise SpaError(f"{flag} does not go with --{kind}. Remove it.")


def _from_fairseq(options: Namespace, languages: tuple[str, str]) -> Bundle:
    from spa_nmt.text.dictionary import Dictionary, find_dictionaries
    from spa_nmt.text.fairseq import import_tokenizer
    from spa_nmt.text.moses import TextSettings

    given = {
        "codes": options.bpe_codes,
        "spm": options.sentencepiece,
        "truecase": options.truecase_model,
    }
    files = {
        "dict": find_dictionaries(options.dictionaries, languages),
        **{k: v for k, v in given.items() if v},
    }
    if max(map(len, files.values())) > 2:
        raise SpaError(
            "Give one file of codes for both languages, or the source's and then the target's."
        )
    settings = TextSettings(
        tokenizer=options.tokenizer or ("none" if options.sentencepiece else "moses"),
        normalize_punctuation=options.normalize_punctuation is not False,
        escape=(
            Dictionary.load(files["dict"][0]).is_escaped()
            if options.escape is None
            else options.escape
        )
        is not False,
        split_hyphens=options.split_hyphens is not False,
        case="lower" if options.lowercase else "truecase" if options.truecase_model else "keep",
    )
    with tempfile.TemporaryDirectory() as folder:
        tokenizer = import_tokenizer(Path(folder), languages, settings, files)
        bundle = Bundle.assemble(options.checkpoint, tokenizer, **decoding_options(options))
        bundle.save(options.output)
    return bundle


def export(options: Namespace) -> None:
    _check_options(options)
    output, languages = options.output, (options.source_lang, options.target_lang)
    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        if options.bundle or not (output / MANIFEST).exists():
            raise SpaError(
                f"{output} exists{'' if options.bundle else ' and is not a bundle'}. Choose another name."
            )
        if not options.force:
            raise SpaError(f"{output} is a bundle already. Add --force to replace it.")
    for path in options.plugin:
        load_plugin(path)
    if options.bundle:
        export_weights(Bundle.load(options.bundle, calibration=False), output)
        log.info(f"Wrote {output}, for transformers' from_pretrained.")
        return
    if options.checkpoint:
        bundle = _from_fairseq(options, languages)
    else:
        model = HubModel.find(options.huggingface, options.revision)
        bundle = from_huggingface(
            model, languages, options.prefix, output, **decoding_options(options)
        )
        log.info(f"The licence of {model.name} is {model.about()['licence'] or 'not stated'}.")
    log.info(
        f"Wrote {output} ({bundle.parameters:,} parameters). For `flagged`, run `spa calibrate` on it."
    )
