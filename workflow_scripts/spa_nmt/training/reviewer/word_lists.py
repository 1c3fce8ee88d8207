"""The words that made mistranslations turn on. A model wrote these lists, and senses.tsv."""

import csv
import re
from pathlib import Path

# Each word on the left is a more general one for those on the right.
_KINDS = """
file: image photo video spreadsheet screenshot
document: invoice receipt contract report certificate manuscript paper abstract letter
user: administrator admin moderator author owner reviewer guest manager customer speaker
person: author customer speaker participant manager teacher doctor student woman man driver lawyer
people: women men children students voters workers soldiers doctors teachers residents fans
users: administrators authors owners reviewers guests managers customers speakers participants
files: images photos videos
data: password address metadata credentials statistics logs coordinates
text: title heading password
value: date password price address color width height percentage
object: table column index trigger function sequence volume router
item: product folder page chart cell button row ticket
items: products folders pages charts cells rows tickets
resource: volume network router subnet instance image server
device: printer keyboard camera phone disk mouse computer
message: warning email reminder invitation
event: conference meeting lecture workshop wedding concert election party
place: room city country building school hospital station park kitchen airport office
time: day week month year hour morning evening
size: width height length depth
change: increase decrease rename reduce move upgrade
changed: increased decreased renamed reduced moved upgraded
transfer: upload download
animal: dog cat horse cow bird lion
food: bread meat cheese rice soup pizza fish cake
drink: coffee tea milk beer wine juice
vehicle: car bus truck bicycle taxi
building: house church school hospital hotel museum
language: english french german russian japanese
"""
HYPERNYMS: dict[str, list[str]] = {}
for _line in _KINDS.strip().splitlines():
    _general, _specifics = _line.split(":")
    for _specific in _specifics.split():
        HYPERNYMS.setdefault(_specific, []).append(_general)

# A translation that lacks one of these says something else, and the rest is still a phrase.
MODIFIERS = frozenset(
    """absolute active additional advanced again all almost alternative always annual
    anonymous automatic automatically average basic big black blue conditional
    custom daily default direct directly duplicate dynamic empty external first
    floating foreign former global green hidden horizontal immediately inactive initial
    internal invalid large last latest local locally main manual manually maximum minimum
    monthly multiple nearly negative new next numeric official often old only optional original
    partial partially pending permanent permanently personal physical political positive previous
    primary private public quickly random rarely recent recently recursively red relative remote
    secondary secure selected shared short small sometimes static temporarily temporary
    unique unknown unsaved unused usually vertical virtual weekly white young""".split()
)

# Where a modifier goes without saying.
IMPLIED_MODIFIER = re.compile(
    r"\b(?:creat|add|generat)\w* (?:an? )?new\b|\btoo\b|\w+ \w+ \w+ all\b", re.IGNORECASE
)

# Words that mean so nearly the same that translators exchange them.
_NEAR_SYNONYMS = """
delete/remove/drop/clear/discard/erase/destroy/purge deleted/removed/dropped/cleared/discarded
create/add/new/make/generate/insert/build created/added/generated edit/change/modify/update/set
edited/changed/modified/updated show/view/display/see/open/list/browse/preview/get
select/choose/pick/specify/enter/provide/set selected/chosen/specified/given/current/provided
search/find/filter/query folder/directory/path error/failure/failed/problem/issue/unable/exception
setting/option/preference/configuration/parameter/property/attribute/config
run/execute/start/launch
stop/cancel/abort/terminate/interrupt/kill/end/close/exit/quit
invalid/incorrect/wrong/bad/unexpected
item/element/entry/object/record image/picture/photo name/title/label
message/email/mail/notification
check/verify/validate/confirm/test send/submit/post save/store/keep/write enable/activate/allow
disable/deactivate detail/information/info/data/description type/kind/format/mode/category
link/url/address comment/note user/account/person/people/member chart/graph/plot/diagram row/line
big/large/great say/tell/speak/talk said/told like/love/want/need think/believe/know/guess/suppose
"""
_NEAR_SYNONYM_SETS = [frozenset(words.split("/")) for words in _NEAR_SYNONYMS.split()]


def are_near_synonyms(first: str, second: str) -> bool:
    first, second = first.removesuffix("s"), second.removesuffix("s")
    return any(
        (first in words or f"{first}s" in words) and (second in words or f"{second}s" in words)
        for words in _NEAR_SYNONYM_SETS
    )


# Changes of tense and mood that every language shows.
TENSES = [
    (r"\b(?:has|have) been(?= \w+ed\b)", "will be"),
    (r"\b(?:was|were)(?= \w+ed\b)", "will be"),
    (r"\bwill be(?= \w+ed\b)", "has been"),
    (r"\bmust(?! not| have)\b", "may"),
    (r"(?<=[Yy]ou )(?:need|have) to\b", "may"),
    (r"\b(?:can|may)(?!['’]| not| only| no )\b", "must"),
    (r"\b(?:might|may)(?= be\b)", "will certainly"),
    (r"(?<=\bI )(?:was|used to be)(?! \w+ing)\b", "will be"),
]

# For a word of interfaces, how each language says one of its other senses.
with Path(__file__).with_name("senses.tsv").open(encoding="utf-8") as _table:
    OTHER_SENSES = {row.pop("word"): row for row in csv.DictReader(_table, delimiter="\t")}
