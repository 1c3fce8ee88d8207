"""Every language of each family is found by its ordinary code.

The tags of NLLB, M2M-100 and mBART-50 are transformers' own lists. Those of MADLAD and OPUS-MT are
only in their vocabularies, so the tests have the ones that could be confused.
"""

import json

import pytest
from transformers.models.m2m_100 import tokenization_m2m_100
from transformers.models.mbart50 import tokenization_mbart50
from transformers.models.nllb import tokenization_nllb

from spa_nmt import SpaError
from spa_nmt.models.families import family_in
from spa_nmt.models.families.files import ModelFiles
from spa_nmt.text.hub_vocabularies import numbered

pytestmark = pytest.mark.deployed

NLLB_TAGS = tokenization_nllb.FAIRSEQ_LANGUAGE_CODES
M2M_CODES = tokenization_m2m_100.FAIRSEQ_LANGUAGE_CODES["m2m100"]
MBART_TAGS = tokenization_mbart50.FAIRSEQ_LANGUAGE_CODES

# The ISO 639-1 code of each NLLB language that has one, or whose macrolanguage has one.
TWO_LETTER_CODES = """
    af:afr ak:aka am:amh ar:arb as:asm ay:ayr az:azj ba:bak be:bel bg:bul bm:bam bn:ben bo:bod
    bs:bos ca:cat cs:ces cy:cym da:dan de:deu dz:dzo ee:ewe el:ell en:eng eo:epo es:spa et:est
    eu:eus fa:pes ff:fuv fi:fin fj:fij fo:fao fr:fra ga:gle gd:gla gl:glg gn:grn gu:guj ha:hau
    he:heb hi:hin hr:hrv ht:hat hu:hun hy:hye id:ind ig:ibo is:isl it:ita ja:jpn jv:jav ka:kat
    kg:kon ki:kik kk:kaz km:khm kn:kan ko:kor kr:knc ks:kas ku:kmr ky:kir lb:ltz lg:lug li:lim
    ln:lin lo:lao lt:lit lv:lvs mg:plt mi:mri mk:mkd ml:mal mn:khk mr:mar ms:zsm mt:mlt my:mya
    nb:nob ne:npi nl:nld nn:nno ny:nya oc:oci om:gaz or:ory pa:pan pl:pol ps:pbt pt:por qu:quy
    rn:run ro:ron ru:rus rw:kin sa:san sc:srd sd:snd sg:sag si:sin sk:slk sl:slv sm:smo sn:sna
    so:som sq:als sr:srp ss:ssw st:sot su:sun sv:swe sw:swh ta:tam te:tel tg:tgk th:tha ti:tir
    tk:tuk tl:tgl tn:tsn tr:tur ts:tso tt:tat tw:twi ug:uig uk:ukr ur:urd uz:uzn vi:vie wo:wol
    xh:xho yi:ydd yo:yor zh:zho zu:zul
"""
ORDINARY_CODES = {pair[3:]: pair[:2] for pair in TWO_LETTER_CODES.split()}
# Where NLLB has a language in two scripts, these are the ones that need naming.
SECOND_SCRIPTS = {"ace_Arab", "bjn_Arab", "kas_Deva", "knc_Arab", "taq_Tfng", "zho_Hant"}


@pytest.fixture
def prefixes_of(tmp_path):
    """A function that asks a family for the prefixes of a pair, given its vocabulary's tags."""

    def prefixes(model_type, tags, languages, **tokenizer_config):
        (tmp_path / "config.json").write_text(json.dumps({"model_type": model_type}))
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(tokenizer_config))
        family = family_in(ModelFiles.of("the model", tmp_path.iterdir()))
        return family.prefixes(numbered(tags), languages, None)

    return prefixes


def ordinary_nllb_code(tag):
    language, script = tag.split("_")
    code = ORDINARY_CODES.get(language, language)
    return f"{code}-{script}" if tag in SECOND_SCRIPTS else code


@pytest.mark.parametrize(
    ("model_type", "tags_by_code"),
    [
        ("m2m_100", {ordinary_nllb_code(tag): tag for tag in NLLB_TAGS}),
        ("m2m_100", {tag: tag for tag in NLLB_TAGS}),
        ("m2m_100", {"nso" if code == "ns" else code: f"__{code}__" for code in M2M_CODES}),
        ("mbart", {tag[:2]: tag for tag in MBART_TAGS}),
    ],
    ids=["nllb", "nllb by its own codes", "m2m", "mbart"],
)
def test_every_language_is_found_on_both_sides(prefixes_of, model_type, tags_by_code):
    tags = tags_by_code.values()
    assert len(tags) in (len(NLLB_TAGS), len(M2M_CODES), len(MBART_TAGS))
    chosen = {
        code: prefixes_of(model_type, tags, (code, code), tokenizer_class="MBart50Tokenizer")
        for code in tags_by_code
    }
    assert chosen == {code: (tag, tag) for code, tag in tags_by_code.items()}


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("ko-KR", "kor_Hang"),
        ("zh-TW", "zho_Hant"),
        ("zh_CN", "zho_Hans"),
        ("no", "nob_Latn"),
        ("fil", "tgl_Latn"),
        ("fa-AF", "prs_Arab"),
        ("fa-IR", "pes_Arab"),
        ("pt-BR", "por_Latn"),
        ("KAS_deva", "kas_Deva"),
        ("iw", "heb_Hebr"),
    ],
)
def test_other_spellings_find_nllbs_tag(prefixes_of, wanted, expected):
    assert prefixes_of("m2m_100", NLLB_TAGS, ("en", wanted)).target == expected


MADLAD_CODES = """
    en_xx_simple translate Hant CA en fr_CA fr zh_Latn zh_Hant zh hi_Latn hi fuv ff quy qu prs fa
    ps ko no nn fil sr sh ms_Arab ms tly_IR crh_Latn crh pt he
""".split()


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        *((code, code) for code in MADLAD_CODES[4:]),
        ("en-GB", "en"),
        ("eng", "en"),
        ("fr-BE", "fr"),
        ("fr-ca", "fr_CA"),
        ("zh-CN", "zh"),
        ("zh-TW", "zh_Hant"),
        ("hi-IN", "hi"),
        ("ff-SN", "ff"),
        ("nb", "no"),
        ("tl", "fil"),
        ("tly", "tly_IR"),
    ],
)
def test_madlad_finds_a_language_among_its_variants(prefixes_of, wanted, expected):
    tags = [f"<2{code}>" for code in MADLAD_CODES]
    assert prefixes_of("t5", tags, ("de", wanted)).source == f"<2{expected}>"


@pytest.mark.parametrize(
    ("stated", "codes", "languages", "expected"),
    [
        (("en", "pt"), "por pob", ("en", "pt-BR"), ">>pob<<"),
        (("en", "pt"), "pob por", ("en", "pt"), ">>por<<"),
        (("en", "pt"), "pob por", ("en", "pt-PT"), ">>por<<"),
        (("en", "roa"), "fra por", ("en", "pt-BR"), ">>por<<"),
        (("en", "ROMANCE"), "pt pt_br pt_PT", ("en", "pt-BR"), ">>pt_br<<"),
        (("eng", "zho"), "cmn yue_Hans cmn_Hant cmn_Hans", ("en", "zh"), ">>cmn_Hans<<"),
        (("eng", "zho"), "cmn yue_Hant cmn_Hans cmn_Hant", ("en", "zh-TW"), ">>cmn_Hant<<"),
        (("en", "zle"), "bel_Latn bel rus", ("en", "be"), ">>bel<<"),
        (("zho", "eng"), "", ("zh-TW", "en"), ""),
        (("zho", "eng"), "", ("zh-Hans", "en"), ""),
        (("eng", "zho"), "", ("en", "zh-Hant"), ""),
        (("gem", "en"), "", ("sv", "en"), ""),
        (("de+nl", "en"), "", ("nl", "en"), ""),
        (("en_el_es_fi", "en_el_es_fi"), "en el es fi", ("es", "fi"), ">>fi<<"),
        (("en", "de"), "fra", ("en", "de"), ""),
    ],
)
def test_opus_mt_gets_the_tag_that_it_needs(prefixes_of, stated, codes, languages, expected):
    tags = [f">>{code}<<" for code in codes.split()]
    prefixes = prefixes_of("marian", tags, languages, source_lang=stated[0], target_lang=stated[1])
    assert prefixes.source == expected


@pytest.mark.parametrize(
    ("stated", "codes", "languages"),
    [
        (("zho", "eng"), "", ("ja", "en")),
        (("eng", "zho"), "cmn_Hans", ("en", "zh-TW")),
        (("de+nl", "en"), "", ("sv", "en")),
    ],
)
def test_opus_mt_refuses_what_it_lacks(prefixes_of, stated, codes, languages):
    tags = [f">>{code}<<" for code in codes.split()]
    with pytest.raises(SpaError, match="the model does not translate"):
        prefixes_of("marian", tags, languages, source_lang=stated[0], target_lang=stated[1])
