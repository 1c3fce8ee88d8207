"""Files of keys and values, read together with their source-language base."""

import pytest

from spa_nmt.common.errors import SpaError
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
        "Keys of de.json that en.json lacks are not reviewed: 'old' (line 1)."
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


def test_a_key_with_a_dot_is_not_the_nested_key_that_it_looks_like():
    base = '{"x.y": "Flat", "x": {"y": "Nested", "z": "Alone"}}'
    translated = '{"x": {"y": "Innen"},\n"x.y": "Flach",\n"x.z": "Allein"}'
    assert [row[1:] for row in listed(opened("en.json", base, "de.json", translated))] == [
        (1, "Nested", "Innen"),
        (2, "Flat", "Flach"),
        (3, "Alone", "Allein"),
    ]


def test_a_description_is_a_string_if_it_is_translated_and_is_named_if_not():
    base = (
        '{"a": {"message": "A", "description": "Gone"}, "b": {"message": "B", "description": "C"}}'
    )
    translated = base.replace("Gone", "Fort")
    document = opened("en.json", base, "de.json", translated)
    assert [unit.id for unit in document.units] == ["a.message", "a.description", "b.message"]
    assert "notes to translators are not reviewed: 'b.description'" in document.warnings[0]

    extension = opened("_locales/en/messages.json", base, "_locales/de/messages.json", translated)
    assert ([unit.id for unit in extension.units], extension.warnings) == (
        ["a.message", "b.message"],
        [],
    )


@pytest.mark.parametrize(
    ("suffix", "base", "translated"),
    [
        (".json", '{"k": "Key"}', '{"k": "Alt",\n"k": "Neu"}'),
        (".arb", '{"k": "Key"}', '{"k": "Alt",\n"k": "Neu"}'),
        (".yml", "k: Key", "k: {lost: Alt}\nk: Neu"),
        (".properties", "k=Key", "k=Alt\nk=Neu"),
        (".strings", "k=Key;", '"k"="Alt";\nk="Neu";'),
        (
            ".xml",
            '<resources><string name="k">Key</string></resources>',
            '<resources><string name="k">Alt</string>\n<string name="k">Neu</string></resources>',
        ),
    ],
)
def test_a_repeated_key_is_named_and_its_last_value_reviewed(suffix, base, translated):
    document = opened(f"en{suffix}", base, f"de{suffix}", translated)
    assert listed(document) == [("k", 2, "Key", "Neu")]
    assert document.warnings[0].endswith("only the last is reviewed: 'k' (line 1).")


@pytest.mark.parametrize("base", ["{}", '{"Log out now": "", "Close": "", "menu.top": ""}'])
def test_a_key_that_is_text_is_the_source_where_the_base_has_none(base):
    translated = '{"Log out now": "今すぐログアウト", "Close": "閉じる", "menu.top": "上"}'
    document = opened("en.json", base, "ja.json", translated)
    assert [row[2:] for row in listed(document)] == [
        ("Log out now", "今すぐログアウト"),
        ("Close", "閉じる"),
    ]
    assert document.warnings[0].endswith("are not reviewed: 'menu.top' (line 1).")


def test_text_on_either_side_is_reviewed_though_the_other_is_a_number_or_nothing():
    base = "a: Five\nb: 7\nc: Empty\nd: 2\norder:\n- :day\n- :month\n"
    translated = "a: 5\nb: sieben\nc:\nd: 3\norder:\n- :month\n- :day\n"
    assert [row[2:] for row in listed(opened("en.yml", base, "de.yml", translated))] == [
        ("Five", "5"),
        ("7", "sieben"),
        ("Empty", ""),
    ]


def test_yaml_aliases_and_merges_are_written_out():
    base = "a: {ok: Fine, no: Never}\nb: {ok: Fine, no: Later}\nc: Fine\n"
    translated = "a: &a {ok: &ok Gut, no: Nie}\nb:\n  no: Später\n  <<: *a\nc: *ok\n"
    document = opened("en.yml", base, "de.yml", translated)
    assert {unit.id: unit.translation for unit in document.units} == {
        "a.ok": "Gut",
        "a.no": "Nie",
        "b.ok": "Gut",
        "b.no": "Später",
        "c": "Gut",
    }
    assert not document.warnings


def test_a_long_yaml_file_is_read():
    lines = "".join(f"k{number}: text\n" for number in range(20_001))
    assert opened("en.yml", lines, "de.yml", lines).units[-1].line == 20_001


@pytest.mark.parametrize(
    ("roots", "names", "languages", "key"),
    [
        (("en", "nl_formal"), ("a.yml", "b.yml"), ("en", "nl"), "k"),
        (("en", "es-mx"), ("a.yml", "b.yml"), ("en", "es-MX"), "k"),
        (("en", "no"), ("a.yml", "b.yml"), ("en", "no"), "k"),
        (("en", "hi"), ("a.json", "b.json"), ("en", "hi"), "k"),
        (("sms", "sms"), ("en.yml", "ja.yml"), ("en", "ja"), "sms.k"),
    ],
)
def test_a_root_is_a_language_where_the_files_differ_in_it(roots, names, languages, key):
    base, translated = (f'{{"{root}": {{"k": "Text"}}}}' for root in roots)
    document = opened(names[0], base, names[1], translated)
    assert (document.declared, document.units[0].id, document.warnings) == (languages, key, [])


def test_a_root_that_was_copied_from_the_base_is_named():
    document = opened("en.yml", "en: {k: Key}", "ar.yml", "en: {k: مفتاح}")
    assert document.declared == ("en", "ar")
    assert "says that it is 'en', but its path says 'ar'" in document.warnings[0]


def test_a_root_with_nothing_under_it_is_an_untranslated_file():
    assert listed(opened("en.yml", "en: {k: Key}", "de.yml", "de:\n")) == [("k", 1, "Key", "")]


def test_android_references_switches_and_raw_text():
    base = """<resources xmlns:t="http://schemas.android.com/tools" t:locale="es" t:ignore="Typos"
            xmlns:x="urn:oasis:names:tc:xliff:document:1.2">
        <!-- A greeting --><string name="hi" t:ignore="A, B">Hola <x:g id="n">%s</x:g></string>
        <string name="again">@string/hi</string>
        <string name="ok">Vale</string>
        <array name="mixed"><item>#ff0000</item><item>12dp</item><item>Rojo</item></array>
    </resources>"""
    translated = r"""<resources>
        <item type="string" name="hi">Ciao   l\'%s</item>
        <string name="again">Salve %s</string>
        <string name="ok">@android:string/ok</string>
        <array name="mixed"><item>#ff0000</item><item>12dp</item><item>Rosso</item></array>
    </resources>"""
    document = opened("values/strings.xml", base, "values-it/strings.xml", translated)
    assert [row[2:] for row in listed(document)] == [
        ("Hola %s", "Ciao l'%s"),
        ("Hola %s", "Salve %s"),
        ("Rojo", "Rosso"),
    ]
    assert (document.declared, document.warnings) == (("es", "it"), [])
    source, translation = document.units[0].place
    assert (source.comment, source.ignored_checks) == ("A greeting", ("A", "B", "Typos"))
    assert translation.raw == r"Ciao   l\'%s"


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".strings", 'a = "A";\n/* open\nb = "B";', "line 2: a comment is not closed"),
        (".strings", 'a = "A";\nb = "B"\nc = "C";', "line 2: an entry must have the form"),
        (".strings", 'a = "A";\nb = "Say "hi"";', "line 2: an entry must have the form"),
        (".strings", 'a = "A";;\nb = "B";', "line 1: expected a key"),
        (".strings", 'a = "A";\nb = “B”;', "line 2: expected a value"),
        (".strings", 'a = "A";\nb = "B;', "line 2: a text is not closed"),
        (".properties", "a=A\nb=C:\\users", r"line 2: \\u needs four"),
        (".properties", "a=A\nb=\\ud83d", "line 2: an escape from D800"),
        (".json", '{"a":\n"\\ud83d"}', "line 2: an escape from D800"),
        (".json", '{"a":\nNaN}', "line 2: NaN is no value"),
        (".json", "[" * 101 + "]" * 101, "more than 100 deep"),
        (".json", "[" * 100_000, "more than 100 deep"),
        (".yml", "a: " + "[" * 101 + "]" * 101, "more than 100 deep"),
        (".yml", "a: &loop\n  b: *loop", r"line 2: \*loop refers"),
        (".yml", ALIAS_BOMB, "aliases repeat more than"),
        (".yml", "a: A\n---\nb: B", "line 3: a second document"),
        (".yml", "a: A\nb: {{name}}", "line 2: .* needs quotes"),
        (".yml", "a: 😀\nb: \x1b", r"line 2: U\+001B"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_read_whole_is_refused_with_its_line(suffix, content, message):
    with pytest.raises(SpaError, match=message):
        opened(f"en{suffix}", content, f"de{suffix}", content)
