"""Small files of strings, in each format."""

import csv
import io

import openpyxl

PO = """# A comment on the file
msgid ""
msgstr ""
"Project-Id-Version: sample 1\\n"
"PO-Revision-Date: 2026-01-01 00:00+0000\\n"
"Last-Translator: \\n"
"Language-Team: \\n"
"Language: \\n"
"MIME-Version: 1.0\\n"
"Content-Type: text/plain; charset=CHARSET\\n"
"Content-Transfer-Encoding: 8bit\\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\\n"

# From the translator
#. From the programmer
#: a.c:1 b.c:2
#, c-format
msgctxt "menu"
msgid "The dog sees %s "
"and the \\"cat\\" sees %d.\\n"
msgstr ""

#, python-brace-format
msgid "the dog"
msgstr "der Köter"

#, c-format
msgid "%d cat"
msgid_plural "%d cats"
msgstr[0] ""
msgstr[1] ""

#, python-format
msgid "%(done)d%% of <b>the house</b> is small"
msgstr ""

#~ msgid "old"
#~ msgstr "alt"
"""
XLIFF1 = """<?xml version="1.0" encoding="UTF-8"?>
<!-- kept -->
<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" xmlns:o="urn:other" version="1.2">
  <file original="a" datatype="plaintext" source-language="en-US">
    <header><note><![CDATA[a < b]]></note></header>
    <body>
      <trans-unit id="a" o:own="1">
        <source>The dog sees <g id="1">the <x id="2"/> cat</g> &amp; \
&lt;b&gt;the house&lt;/b&gt;.</source>
        <note>theirs</note>
      </trans-unit>
      <trans-unit id="b" approved="yes"><source>the dog</source>\
<target state="final">der Köter</target></trans-unit>
      <group translate="no"><trans-unit id="c"><source>the cat</source></trans-unit></group>
      <trans-unit id="d">
        <source>The dog. The cat.</source>
        <seg-source><mrk mtype="seg" mid="1">The dog.</mrk> \
<mrk mtype="seg" mid="2">The cat.</mrk></seg-source>
      </trans-unit>
      <trans-unit id="e">
        <source>The <bpt id="1">&lt;i&gt;</bpt>dog<ept id="1">&lt;/i&gt;</ept> sees \
<ph id="2">%s</ph></source>
        <target state="new"/></trans-unit>
    </body>
  </file>
</xliff>"""
XLIFF2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.1" srcLang="en">
  <file id="f">
    <unit id="a">
      <originalData><data id="d">x</data></originalData>
      <segment id="s">
        <source>The dog <sc id="1"/>sees <pc id="2">the</pc><ec startRef="1"/> cat \
<ph id="3" dataRef="d"/>.</source>
      </segment>
      <ignorable><source> </source></ignorable>
      <segment><source>the dog 7</source><target>der Köter 8</target></segment>
    </unit>
  </file>
</xliff>"""


def po(rows):
    return "".join(
        f'{"#, fuzzy" if marked else ""}\nmsgid "{source}"\nmsgstr "{target}"\n'
        for source, target, marked in rows
    )


def xliff1(rows):
    units = "".join(
        f'<trans-unit id="{index}"><source>{source}</source>'
        f'<target state="{"needs-review-l10n" if marked else "translated"}">{target}</target>'
        "</trans-unit>\n"
        for index, (source, target, marked) in enumerate(rows)
    )
    return f'<xliff version="1.2"><file><body>\n{units}</body></file></xliff>'


def xliff2(rows):
    mark = 'state="initial" subState="poedit:fuzzy"'
    segments = "".join(
        f"<segment {mark if marked else ''}><source>{source}</source><target>{target}</target>"
        "</segment>\n"
        for source, target, marked in rows
    )
    return f'<xliff version="2.0"><file><unit id="u">\n{segments}</unit></file></xliff>'


def table(rows):
    text = io.StringIO()
    csv.writer(text).writerows([("source", "target", "needs_review"), *rows])
    return text.getvalue()


def workbook(rows):
    book = openpyxl.Workbook()
    for row in [("source", "target", "needs_review"), *rows]:
        book.active.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


# Each takes rows of a source, a translation and whether it is marked.
WRITERS = {"a.po": po, "1.xlf": xliff1, "2.xlf": xliff2, "a.csv": table, "a.xlsx": workbook}
