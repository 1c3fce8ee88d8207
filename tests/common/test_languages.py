import pytest
from babel import Locale

from spa_nmt.common.errors import SpaError
from spa_nmt.common.languages import best_match, named_in, parse, resolve
from spa_nmt.documents.languages import declared_language, is_other_language, language_in_path

pytestmark = pytest.mark.driver


@pytest.mark.parametrize(
    ("written", "tag"),
    [
        ("French", "fr"),
        (" francais ", "fr"),
        ("日本語", "ja"),
        ("हिन्दी", "hi"),
        ("العربية", "ar"),
        ("Farsi", "fa"),
        ("Swiss French", "fr-ch"),
        ("Portuguese (Brazil)", "pt-br"),
        ("Chinese, Traditional", "zh-hant"),
        ("ES_ar", "es-ar"),
        ("fr-rCA", "fr-ca"),
        ("b+sr+Latn", "sr-latn"),
        ("sr_RS.UTF-8@latin", "sr-latn-rs"),
        ("zh-CHT", "zh-hant"),
        ("in", "id"),
        ("no", "no"),
        ("deu_Latn", "deu-latn"),
        ("en_XX", "en-xx"),
    ],
)
def test_a_language_is_resolved_however_it_is_written(written, tag):
    assert resolve(written) == tag == resolve(tag)


def test_every_language_is_resolved_by_its_code_and_by_its_english_name():
    for code, name in Locale("en").languages.items():
        if code != "und" and len(name) > 3:  # a shorter name, such as Ga, may be another's code
            assert parse(resolve(name)) == parse(resolve(code)) == parse(code), name


@pytest.mark.parametrize("written", ["", "jp", "und", "de-Lant", "de-", "French (draft)", "Elvish"])
def test_what_names_no_language_is_refused(written):
    with pytest.raises(SpaError, match="is not a known language"):
        resolve(written)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(SpaError, match="Did you mean Japanese"):
        resolve("Japanise")


def test_a_models_own_codes_stand_as_they_are():
    assert [resolve(code, own_codes=["zz_Toy", "iw"]) for code in ("ZZ-toy", "iw")] == [
        "zz-toy",
        "iw",
    ]


@pytest.mark.parametrize(
    ("header", "tag"),
    [
        ("pt_br", "pt-BR"),
        ("Japanese", "ja"),
        ("German (du)", "de"),
        ("LANGUAGE", None),
        ("", None),
        ("zz", "zz"),
    ],
)
def test_a_header_names_its_language(header, tag):
    assert declared_language(header) == tag


def test_a_header_that_names_no_language_is_not_taken_for_the_one_at_hand():
    assert is_other_language(declared_language("Elvish"), "de")


@pytest.mark.parametrize(
    ("base", "path", "languages"),
    [
        ("app_en.arb", "app_pt_BR.arb", ("en", "pt-BR")),
        ("en.json", "pt-br.json", ("en", "pt-BR")),
        ("app.en.json", "app.es-ar.json", ("en", "es-AR")),
        ("pt.json", "pt-br.json", ("pt", "pt-BR")),
        ("m_en_US.properties", "m_en_GB.properties", ("en-US", "en-GB")),
        ("user_id.properties", "user_id_fr.properties", (None, "fr")),
        ("en/it.json", "ja/it.json", ("en", "ja")),
        ("en/hr/how_to.json", "ja/hr/how_to.json", ("en", "ja")),
        ("it/en.json", "it/ja.json", ("en", "ja")),
        ("en.json", "to_do/ja.json", ("en", "ja")),
        ("old/sms.json", "new/sms.json", (None, None)),
        ("en.yml", "nl_formal.yml", ("en", "nl")),
        ("values/a.xml", "values-in/a.xml", (None, "id")),
        ("values-car/a.xml", "values-mcc262-de-rAT-night-v21/a.xml", (None, "de-AT")),
        ("values-night/a.xml", "values-b+sr+Latn/a.xml", (None, "sr-Latn")),
        ("Base.lproj/a.strings", "zh-Hans.lproj/a.strings", (None, "zh-Hans")),
        ("English.lproj/a.strings", "Japanese.lproj/a.strings", ("en", "ja")),
    ],
)
def test_two_paths_name_their_languages_by_where_they_differ(base, path, languages):
    assert (language_in_path(base, partner=path), language_in_path(path, partner=base)) == languages


def test_a_locales_folder_counts_when_one_works_inside_it(tmp_path, monkeypatch):
    (tmp_path / "hi").mkdir()
    monkeypatch.chdir(tmp_path / "hi")
    assert language_in_path("sms.json", partner="../en/sms.json") == "hi"


@pytest.mark.parametrize(
    ("tag", "parts"),
    [
        ("deu_Latn", ("de", "latn", "")),
        ("en_XX", ("en", "latn", "")),
        ("zh-TW", ("zh", "hant", "tw")),
        ("es-419", ("es", "latn", "419")),
        ("prs", ("fa", "arab", "af")),
        ("hbs", ("sh", "", "")),
        ("", ("", "", "")),
    ],
)
def test_a_tag_is_parsed_however_it_is_written(tag, parts):
    assert parse(tag) == parts


def test_a_match_has_the_same_script_and_no_other_region():
    assert best_match("pt-BR", ["pt_PT", "pt", "pt_BR"]) == "pt_BR"
    assert best_match("pt-BR", ["pt_PT"]) is None
    assert best_match("pt-BR", ["pt_PT"], any_region=True) == "pt_PT"
    assert best_match("zh-TW", ["zh_Hans"], any_region=True) is None


@pytest.mark.parametrize(
    ("title", "tag"),
    [
        ("Target (de)", "de"),
        ("German (de-AT)", "de-at"),
        ("English (UK)", "en-gb"),
        ("Chinese (Traditional)", "zh-hant"),
        ("German (draft)", "de"),
        ("Deutsch", "de"),
        ("key", None),
        ("de_comment", None),
        ("English, please", None),
        ("日本語", "ja"),
        ("Comment", None),
    ],
)
def test_a_columns_title_names_its_language(title, tag):
    assert named_in(title, ["ja"]) == tag
