"""Files of keys and values, read together with their source-language base."""

import pytest

from spa_nmt.common.errors import SpaError
from spa_nmt.documents.languages import language_in_path
from spa_nmt.documents.registry import open_document

pytestmark = pytest.mark.deployed


def opened(base_name, base, name, translated, encoding="utf-8"):
    options = {"base": (base_name, base.encode(encoding))}
    return open_document(name, translated.encode(encoding), options=options)


def listed(document):
    return [(unit.id, unit.line, unit.source.text, unit.translation) for unit in document.units]


def test_nested_json_has_its_real_lines_though_keys_repeat():
    base = '{"menu": {"title": "Menu", "tips": ["One", "Two"]}, "title": "A \\"b\\"", "size": 3}'
    translated = (
        '{\r\n\t"title": "「{b}」: [",\r\n\t"size": 3,\r\n\t"menu": {\r\n\t\t"tips": [\r\n'
        '"一",\r\n"二"],\r\n\t\t"title": "\\u732e立"\r\n\t}\r\n}'
    )
    document = opened("en.json", base, "locales/ja.json", "\ufeff" + translated)
    assert listed(document) == [
        ("title", 2, 'A "b"', "「{b}」: ["),
        ("menu.tips.0", 6, "One", "一"),
        ("menu.tips.1", 7, "Two", "二"),
        ("menu.title", 8, "Menu", "献立"),
    ]
    assert document.declared == document.units[0].languages == ("en", "ja")


def test_a_browser_extensions_descriptions_are_not_strings():
    base = '{"hi": {"message": "Hello", "description": "A greeting"}}'
    translated = '{"hi": {\n"description": "A greeting",\n"message": "नमस्ते"}}'
    document = opened("en/messages.json", base, "hi/messages.json", translated)
    assert listed(document) == [("hi.message", 3, "Hello", "नमस्ते")]


def test_a_plural_form_that_the_base_lacks_goes_by_its_other_form():
    base = '{"file_one": "One file", "file_other": "{{count}} files", "step_two": "Pay"}'
    translated = '{"file_one": "a", "file_few": "b", "file_other": "c", "step_two": "d"}'
    one, few, _, step = opened("en.json", base, "ru.json", translated).units
    assert (one.source.text, one.source.other_form) == ("One file", "{{count}} files")
    assert (few.source.text, few.plural_form) == ("{{count}} files", "few")
    assert (step.source.text, step.plural_form) == ("Pay", None)


def test_arb_gives_its_locale_and_its_descriptions():
    base = '{"@@locale": "en", "a.b": "Hello {name}", "@a.b": {"description": "On the door"}}'
    translated = '{\n"@@locale": "ar",\n"a.b": "مرحبا {name}"}'
    document = opened("app.arb", base, "other.arb", translated)
    assert listed(document) == [("a.b", 3, "Hello {name}", "مرحبا {name}")]
    assert document.units[0].comments == ("On the door",)
    assert document.declared == ("en", "ar")


def test_android_strings_plurals_and_arrays():
    base = """<resources>
        <string name="app" translatable="false">Spa</string>
        <string name="no">Don\\'t <b>go</b></string>
        <plurals name="n"><item quantity="one">%d day</item><item quantity="other">%d days</item>
        </plurals>
        <string-array name="sizes"><item>Small</item><item>@string/no</item></string-array>
    </resources>"""
    translated = """<resources>
        <string name="no">Geh\\'s <b>nicht</b></string>
        <plurals name="n">
            <item quantity="other">%d Tage</item>
        </plurals>
        <string-array name="sizes"><item>"Klein "</item></string-array>
    </resources>"""
    document = opened("values/strings.xml", base, "values-de-rAT/strings.xml", translated)
    assert listed(document) == [
        ("no", 2, "Don't <b>go</b>", "Geh's <b>nicht</b>"),
        ("n.other", 4, "%d days", "%d Tage"),
        ("sizes.0", 6, "Small", "Klein "),
    ]
    assert document.declared == (None, "de-AT")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_apple_strings(encoding):
    base = '/* On a button */\n"Say \\"go\\"" = "Say go";\nbye = "Bye";\n'
    translated = 'bye = "Tschüs";\n/* "bye" = "x";\n*/\n"Say \\"go\\"" = "Sag \\"los\\"\\n";\n'
    document = opened("en.lproj/A.strings", base, "de.lproj/A.strings", translated, encoding)
    assert [row[1:] for row in listed(document)] == [
        (1, "Bye", "Tschüs"),
        (4, "Say go", 'Sag "los"\n'),
    ]
    assert document.units[1].comments == ("On a button",)


def test_properties_with_escapes_and_continued_lines():
    base = "long = A long text\nshort: Short\nwith\\ space=Space\n"
    translated = (
        "# short = x\nlong = Ein \\\n  short Text\n\nshort: K\\u00fcrze\nwith\\ space=Lücke\n"
    )
    document = opened("m.properties", base, "m_de.properties", translated)
    assert [row[1:] for row in listed(document)] == [
        (2, "A long text", "Ein short Text"),
        (5, "Short", "Kürze"),
        (6, "Space", "Lücke"),
    ]


def test_yaml_drops_the_language_at_its_root_and_reads_only_strings():
    base = "en:\n  form:\n    save: Save\n    wide: true\n  help: Read this\n"
    translated = (
        "pt-BR:\n  help: >-\n    Leia\n    isto\n  form:\n    wide: true\n    save: Salvar\n"
    )
    document = opened("a.yml", base, "b.yaml", translated)
    assert listed(document) == [
        ("help", 2, "Read this", "Leia isto"),
        ("form.save", 7, "Save", "Salvar"),
    ]
    assert document.declared == ("en", "pt-BR")


def test_missing_keys_are_untranslated_and_unknown_keys_are_named():
    document = opened("en.json", '{"a": "A", "b": "B"}', "de.json", '{"a": "Ä", "old": "Alt"}')
    assert [(unit.id, unit.translation) for unit in document.units] == [("a", "Ä"), ("b", "")]
    assert document.warnings == [
        "Keys of de.json that en.json lacks are not reviewed: 1, such as old."
    ]
    with pytest.raises(SpaError, match="is only read"):
        document.to_bytes()


@pytest.mark.parametrize(
    ("base_name", "name", "translated", "message"),
    [
        ("en.json", "de.json", '{"a": "A",\n}', r"de.json is not JSON .*line 2"),
        ("en.json", "de.json", '{"z": "Z"}', "no key in common"),
        ("en.yml", "de.yml", "a: [", "de.yml is not YAML"),
        ("en.json", "de.yml", "a: b", "of the same format"),
        ("en.json", "de.po", "", "--base is for JSON, ARB"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(base_name, name, translated, message):
    with pytest.raises(SpaError, match=message):
        opened(base_name, '{"a": "A"}', name, translated)


@pytest.mark.parametrize(
    ("path", "language"),
    [
        ("app_pt_BR.arb", "pt-BR"),
        ("res/values-b+sr+Latn/strings.xml", "sr-Latn"),
        ("zh-Hans.lproj/Main.strings", "zh-Hans"),
        ("locales/fil/common.json", "fil"),
        ("src/app.json", None),
        ("lib/my_new.json", None),
    ],
)
def test_a_path_names_its_language(path, language):
    assert language_in_path(path) == language
