"""The demo corpus: translated software messages, from the gettext catalogues inside published wheels."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from spa_nmt.common.files import value_hash, write_text
from spa_nmt.data.catalogues import gettext_entries
from spa_nmt.data.reader import TextFile, one_line

VERSION = 1
WHEELS = {
    "django-6.1.4-py3-none-any.whl": "941282c664a01ab88c5d895c53ddcd30bb171df880a8f21cae526823ee6ce57b",
    "wagtail-8.1.1-py3-none-any.whl": "2b6bc059592cfde14da32a1be5112e7c796510e193d4b7cd252db04a142a2055",
    "weblate-2026.10.1-py3-none-any.whl": "27a779ceb05fec3665081df0d3f46f4b6ac0e3f499160a1c3cb145e8e35853d2",
    "plone_app_locales-7.0.4-py3-none-any.whl": "de96a5d0dc1fe5ab540fa6f993805c09da80a9518aa7a309e8cd1f433e3ae6aa",
    "pretix-2026.8.0-py3-none-any.whl": "a78932e698778d873530d67f25a57c28d1c09b1bfb1a22ec817c00d90397db85",
    "jupyterlab_language_pack_de_de-4.5.post3-py2.py3-none-any.whl": (
        "b716b56f7e0c884f42152d5e36c253ea0f32ca41f99097d842d3934f4a4bc7fb"
    ),
}
HELD_OUT = "jupyterlab"
PARTS = ("train", "valid", "test", "dutch", "held_out", "licences")
SOURCE_ONLY = ("licences",)
SET_SIZE = 400
NEAR = 0.7  # two sentences nearly repeat each other when this share of their joint words is common to both

_CATALOGUE = re.compile(r"/(de|nl)(_DE|_NL)?/LC_MESSAGES/[^/]+\.([pm]o)$")
_MARKUP = re.compile(r"[<>{}%$\\|`*_\[\]=@#]|https?:|&\w+;")
_DEFAULT = re.compile(r'Default: "(.*)"', re.DOTALL)


def _usable(text: str) -> bool:
    return 3 <= len(text.split()) <= 30 and not _MARKUP.search(text)


def _messages(wheel: Path) -> dict[str, dict[str, str]]:
    """For each language, English messages and their translations."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    for name in sorted(names):
        match = _CATALOGUE.search(name)
        if not match or (match[3] == "mo" and f"{name[:-2]}po" in names):
            continue
        for entry in gettext_entries(TextFile(wheel, name)):
            default = _DEFAULT.search(
                getattr(entry, "comment", None) or ""
            )  # Plone's ids are not English
            english, translated = (
                one_line(default[1] if default else entry.msgid),
                one_line(entry.msgstr),
            )
            if (
                _usable(english)
                and not _MARKUP.search(translated)
                and translated not in ("", english)
            ):
                found[match[1]].setdefault(english, translated)
    return found


def near_duplicate_groups(sentences: Iterable[str]) -> list[list[str]]:
    """Connected groups of sentences whose word sets have a Jaccard similarity of at least NEAR."""
    ordered = sorted(set(sentences))
    words = [frozenset(re.findall(r"\w+", sentence.lower())) for sentence in ordered]
    holders: dict[str, list[int]] = defaultdict(list)
    for index, own in enumerate(words):
        for word in own:
            holders[word].append(index)
    seen: set[int] = set()
    groups = []
    for start in range(len(ordered)):
        if start in seen:
            continue
        seen.add(start)
        group = [start]
        for index in group:
            own = words[index]
            # A near-duplicate lacks at most 1 - NEAR of these words, so it has one of any larger share.
            rarest = sorted(own, key=lambda word: len(holders[word]))[
                : int((1 - NEAR) * len(own)) + 1
            ]
            for other in sorted({other for word in rarest for other in holders[word]} - seen):
                if len(own & words[other]) >= NEAR * len(own | words[other]):
                    seen.add(other)
                    group.append(other)
        groups.append([ordered[index] for index in sorted(group)])
    return groups


def _licence_sentences(wheels: Iterable[Path]) -> list[str]:
    sentences: set[str] = set()
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            for name in archive.namelist():
                if re.search(r"(^|/)(LICENSE|COPYING)[^/]*$", name):
                    prose = one_line(archive.read(name).decode(errors="ignore"))
                    sentences.update(re.split(r"(?<=[.;:]) (?=[A-Z])", prose))
    return [
        s
        for s in sentences
        if _usable(s) and len(s.split()) >= 6 and re.search("[a-z]{3} [a-z]{3}", s)
    ]


def _sample(sentences: Iterable[str]) -> list[str]:
    return sorted(sentences, key=value_hash)[:SET_SIZE]


def build_demo(wheels: Mapping[str, Path], folder: Path) -> None:
    """Writes `<part>.source` and `<part>.target` for each part."""
    german: dict[str, str] = {}
    dutch: dict[str, str] = {}
    held_out: dict[str, str] = {}
    for name, wheel in wheels.items():
        messages = _messages(wheel)
        (held_out if name.startswith(HELD_OUT) else german).update(messages["de"])
        dutch.update(messages["nl"])
    parts: dict[str, list[str]] = {"test": [], "valid": [], "train": []}
    unseen = []
    for group in sorted(near_duplicate_groups([*german, *held_out]), key=value_hash):
        own = [sentence for sentence in group if sentence in german]
        if not own:
            unseen.append(group[0])
        elif len(own) <= 3 and (
            short := [part for part in ("test", "valid") if len(parts[part]) < SET_SIZE]
        ):
            parts[short[0]].append(own[0])  # the rest of its group is used nowhere
        else:
            parts["train"] += own
    sets = {
        part: [(english, german[english]) for english in chosen] for part, chosen in parts.items()
    }
    sets["dutch"] = [
        (dutch[english], german[english]) for english in parts["test"] if english in dutch
    ]
    sets["held_out"] = [(english, held_out[english]) for english in _sample(unseen)]
    sets["licences"] = [(sentence, "") for sentence in _sample(_licence_sentences(wheels.values()))]
    for part, pairs in sets.items():
        write_text(folder / f"{part}.source", "".join(f"{source}\n" for source, _ in pairs))
        if part not in SOURCE_ONLY:
            write_text(folder / f"{part}.target", "".join(f"{target}\n" for _, target in pairs))
