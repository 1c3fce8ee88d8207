"""How each family of Hugging Face models is told its languages."""

import re
from collections.abc import Collection
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.common.languages import best_match, parse

# These two number their tags by their places here.
MBART = (
    "ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV my_MM ne_NP "
    "nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH mk_MK ml_IN "
    "mn_MN mr_IN pl_PL ps_AF pt_XX sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI "
).split()
_M2M = (
    "af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu ha he hi hr ht hu "
    "hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr ms my ne nl no ns oc or pa pl ps pt "
    "ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk ur uz vi wo xh yi yo zh zu "
).split()


def m2m_tags(which: str | None) -> list[str]:
    return [
        f"__{code}__" for code in ("en ha is ja cs ru zh de".split() if which == "wmt21" else _M2M)
    ]


def _tags(symbols: Collection[str], pattern: str) -> dict[str, str]:
    """Tokens by their language codes."""
    return {match[1]: match[0] for match in map(re.compile(pattern).fullmatch, symbols) if match}


def _chosen(name: str, direction: str, wanted: str, tags: dict[str, str]) -> str:
    if not (code := best_match(wanted, tags, any_region=True)):
        raise SpaError(
            f"{name} does not translate {direction} '{wanted}'. It has: {', '.join(sorted(tags))}."
        )
    return tags[code]


def _t5(
    name: str, config: dict[str, Any], symbols: Collection[str], languages: tuple[str, str]
) -> str:
    if tags := _tags(
        symbols, r"<2([a-z]{2,3}(?:[-_]\w+)*)>"
    ):  # MADLAD, which works out the source's language
        return _chosen(name, "into", languages[1], tags)
    tasks = config.get("task_specific_params") or {}
    pairs = {
        key: key.removeprefix("translation_").split("_to_")
        for key in tasks
        if key.startswith("translation_")
    }
    for key, codes in pairs.items():
        if all(
            best_match(wanted, [code], any_region=True)
            for wanted, code in zip(languages, codes, strict=False)
        ):
            return tasks[key].get("prefix", "")
    known = ", ".join(" to ".join(codes) for codes in pairs.values()) or "none"
    raise SpaError(
        f"{name} lists no task for {' to '.join(languages)}. It has: {known}. "
        "If it was trained for this pair, give the prefix that it was trained with, or '' for none."
    )


def _marian(
    name: str, settings: dict[str, Any], symbols: Collection[str], languages: tuple[str, str]
) -> str:
    """A model may state a family of languages, which cannot be checked."""
    stated = [(settings.get(f"{side}_lang") or "").split("+") for side in ("source", "target")]
    fits = [
        best_match(wanted, codes, any_region=True)
        for wanted, codes in zip(languages, stated, strict=True)
    ]
    tags = _tags(symbols, ">>(.+)<<")
    for fit, codes in list(zip(fits, stated, strict=True))[: 1 if tags else 2]:
        if not fit and all(parse(code).script for code in codes):
            known = " to ".join(map(", ".join, (stated[0], sorted(tags) or stated[1])))
            raise SpaError(f"{name} does not translate {' to '.join(languages)}. It has: {known}.")
    if not tags or (fits[1] and not best_match(languages[1], tags, any_region=True)):
        return ""
    return _chosen(name, "into", languages[1], tags)


def prefixes(
    name: str,
    config: dict[str, Any],
    settings: dict[str, Any],
    symbols: Collection[str],
    languages: tuple[str, str],
    given: str | None,
) -> tuple[str, str]:
    """What goes before the source, and the token that the target is forced to start with. A `given` one is trusted."""
    family = config["model_type"]
    if family not in ("mbart", "m2m_100"):
        if given is not None:
            return given, ""
        return (
            _marian(name, settings, symbols, languages)
            if family == "marian"
            else _t5(name, config, symbols, languages)
        ), ""
    kind = settings.get("tokenizer_class") or config.get("tokenizer_class") or "MBartTokenizer"
    if settings.get("legacy_behaviour") or (family == "mbart" and "50" not in kind):
        raise SpaError(
            f"{name} puts its language tags last ({kind}), which spa-nmt cannot run. Use mBART-50 or NLLB."
        )
    tags = _tags(symbols, r"__([a-z]{2,3})__") or _tags(
        symbols, r"([a-z]{3}_[A-Z][a-z]{3}|[a-z]{2}_[A-Z]{2})"
    )
    return f"{_chosen(name, 'from', languages[0], tags)} {given or ''}", _chosen(
        name, "into", languages[1], tags
    )
