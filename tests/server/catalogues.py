"""Files for the server's tests. The plain checks alone find their faults."""

HEADER = """msgid ""
msgstr ""
"Language: de\\n"
"Content-Type: text/plain; charset=UTF-8\\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\\n"
"""
# Rows 1 and 2 are wrong, row 3 was marked by someone else, and the others are sound.
PO = (
    HEADER
    + """
#. Shown in the title bar
#, c-format
msgctxt "menu"
msgid "Open %s now"
msgstr "Jetzt öffnen"

msgid "Wait 5 minutes"
msgstr "Warte 17 Minuten"

#, fuzzy
msgid "The house is small"
msgstr "Das Haus ist klein"

#, c-format
msgid "Close %s"
msgstr "%s schließen"

#, c-format
msgid "%d file"
msgid_plural "%d files"
msgstr[0] "%d Datei"
msgstr[1] "%d Dateien"
"""
)
XLIFF = """<?xml version="1.0" encoding="UTF-8"?>
<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">
  <file original="app" datatype="plaintext" source-language="en" target-language="de">
    <body>
      <trans-unit id="shop.terms">
        <source>Read <g id="1">3 terms</g> &amp; conditions</source>
        <target>Lies <g id="1">4 Regeln</g> &amp; Bedingungen</target>
      </trans-unit>
      <trans-unit id="shop.wait" approved="yes">
        <source>Wait 5 minutes</source>
        <target state="final">Warte 17 Minuten</target>
      </trans-unit>
    </body>
  </file>
</xliff>
"""


def catalogue(pairs, language="de"):
    entries = "".join(f'\nmsgid "{source}"\nmsgstr "{text}"\n' for source, text in pairs)
    return HEADER.replace("Language: de", f"Language: {language}") + entries


def entries_of(text):
    """Returns each entry's translation and whether it is fuzzy, by its source."""
    from translate.storage.pypo import pofile

    units = pofile(text.encode()).units
    return {str(unit.source): (str(unit.target), unit.isfuzzy()) for unit in units if unit.source}
