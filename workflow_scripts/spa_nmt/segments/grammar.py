"""The one grammar of placeholders, tags and other text that a translation must keep.

Masking, checking and scoring all read strings by it. Each kind of markup is a named group of one
regular expression. A file's flag, such as `c-format`, declares a syntax of placeholders; with no
flag, every syntax is guessed at.
"""

from functools import lru_cache
from typing import NamedTuple

import regex

from spa_nmt.segments.flags import FLUENT, ICU, JAVA, JAVA_PRINTF

# Markup is often followed at once by a word or a particle in these scripts.
_ATTACHED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}ー"
_WORD_CHARACTER = rf"[^\W{_ATTACHED}]"
_IDENTIFIER = r"[A-Za-z_][A-Za-z0-9_]*+"
_DEEPEST_BRACES = 8

# Tags.
_ATTRIBUTES = r"""(?:[\s=](?:"[^"]{0,2000}+"|'[^']{0,2000}+'|[^<>]){0,500}+)?"""
_ELEMENT = rf"</?(?:[A-Za-z][\w:.-]*+|\d{{1,2}}){_ATTRIBUTES}/?>"
_COMMENT = r"<!--.{0,2000}?-->"
_DECLARATION = r"<[?!][A-Za-z][^<>]*+>"
TAG = f"{_COMMENT}|{_DECLARATION}|{_ELEMENT}"
_ENTITY = r"&(?:[A-Za-z]\w{1,31}|#\d{1,7}|#[xX][\da-fA-F]{1,6});"

# Square brackets. A bare word in them is prose, unless a closing shortcode follows.
_LINK_TEXT = r"[^\[\]\n]{0,300}"
_NO_PARTICLE = r"(?![\p{Hangul}\p{Hiragana}]{1,3}\))"  # as in the Korean [%s](으)로
_LINK_TARGET = rf"""\({_NO_PARTICLE}(?:[^\s()]|\([^\s()]*+\)){{1,2000}}+(?: "[^"\n]{{0,200}}")?\)"""
_LINK_OPEN = rf"!?\[(?={_LINK_TEXT}\]{_LINK_TARGET})"
_LINK_CLOSE = rf"\](?<=\[{_LINK_TEXT}\]){_LINK_TARGET}"
_SHORTCODE_NAME = r"[A-Za-z][A-Za-z0-9_-]{0,40}+"
_SHORTCODE = "|".join(
    [
        rf"\[/{_SHORTCODE_NAME}\]",
        rf"\[{_SHORTCODE_NAME}(?: {_SHORTCODE_NAME})?=[^\[\]\n]{{1,500}}+\]",
        rf"\[{_SHORTCODE_NAME} ?/\]",
        rf"\[(?P<shortcode_name>{_SHORTCODE_NAME})\](?=.{{0,2000}}?\[/(?P=shortcode_name)\])",
    ]
)
_WEBLATE_PLACEHOLDER = r"\[X\d+X\]"
_BRACKETED_NAME = r"\[(?:[A-Za-z][A-Za-z0-9]*+(?:[_:][A-Za-z0-9-]++)+|[a-z]++[A-Z][A-Za-z0-9]*+)\]"

# Addresses.
_FOREIGN_PUNCTUATION = r"\u3000-\u303f\uff00-\uffef«»„“”‘’،؛؟।"
_URL_CHARACTER = rf"""[^\s<>"'`()\\{_ATTACHED}{_FOREIGN_PUNCTUATION}\p{{Co}}\p{{Cf}}]"""
_URL_START = r"(?<![A-Za-z0-9_])(?:[a-z][a-z\d+.-]{1,20}://|www\.|mailto:)"
_URL = rf"{_URL_START}(?:{_URL_CHARACTER}|\({_URL_CHARACTER}*+\))+(?<![.,;:!?\]])"
_MAILBOX_CHARACTER = rf"(?:{_WORD_CHARACTER}|[.+-])"
_DOMAIN_PART = rf"(?:{_WORD_CHARACTER}|-)++"
_EMAIL = rf"(?<!{_MAILBOX_CHARACTER}){_MAILBOX_CHARACTER}++@{_DOMAIN_PART}(?:\.{_DOMAIN_PART})+"
ADDRESS = f"{_URL}|{_EMAIL}"
_WINDOWS_PATH = rf"(?<![A-Za-z0-9_])[A-Z]:\\(?:{_WORD_CHARACTER}|[\\.-])*(?:{_WORD_CHARACTER}|\\)"


def _nested_braces(depth: int) -> str:
    if depth == 1:
        return r"\{[^{}]*+\}"
    return rf"\{{(?:[^{{}}]++|{_nested_braces(depth - 1)})*+\}}"


# Braces.
_BRACES = _nested_braces(_DEEPEST_BRACES)
CHOICE = regex.compile(  # an ICU plural or select
    rf"\{{\s*(?P<argument>[\w.]+)\s*,\s*(?:plural|select|selectordinal)\s*,"
    rf"(?:[^{{}}]++|(?P<branch>{_BRACES}))++\}}"
)

# Percent signs.
_SIZE = r"(?:\*(?:\d+\$)?|\d+)"
_WIDTH_AND_PRECISION = rf"{_SIZE}?(?:\.{_SIZE}?)?"
_LENGTH = r"(?:(?:hh?|ll?|I64|[Lqjzt])(?=[diouxXfeEgGsc]))?"
_NOT_QT = r"(?<!%L(?=\d))"
_NOT_A_PERCENTAGE = r"(?!(?<=\d)%\p{Latin}{2}|(?<=\d\s?)%(?:[-+']\p{L}|ig))"  # "5%ige", "5%-Hürde"
_GUESSED_PRINTF = "|".join(
    [
        r"(?<!\d\s?)% [dfi]\b",
        rf"{_NOT_A_PERCENTAGE}%(?:\d+\$|\([^()\s]*\))?[-+#0']*{_WIDTH_AND_PRECISION}{_LENGTH}"
        rf"[A-Za-z@]{_NOT_QT}",
    ]
)
_DECLARED_PRINTF = "|".join(
    [
        r"%(?:\d+\$)?\d*<PRI\w+>",  # gettext's spelling of C's macros
        r"%\d+%(?![A-Za-z%])",  # Boost
        r"(?!(?<=\d)% \p{L}{2})"  # extractors take "100% sure" for a format too
        rf"%(?:\d+\$|\([^()]*\)|\[\d+\])?[-+ #0',]*{_WIDTH_AND_PRECISION}{_LENGTH}[A-Za-z@]",
    ]
)
_NOT_A_CONVERSION = r"(?!(?:hh?|ll?|[Lqjzt])[diouxXf]%)"  # as in "%ld%%"
_NAMED_PERCENT = "|".join(
    [
        r"%[A-Z][A-Z_\d]+%",
        rf"%{_NOT_A_CONVERSION}[A-Za-z_][A-Za-z0-9_.-]*[A-Za-z0-9]%(?![A-Za-z0-9(@]|[.-]\d)",
    ]
)
_APPLE_VARIABLE = rf"%(?:\d+\$)?#@{_IDENTIFIER}@|%arg(?![a-z_])"
_RUBY_REFERENCE = rf"%<\w+>(?:[-+#0]*{_WIDTH_AND_PRECISION}[A-Za-z])?"

# Other signs.
_NESTED_KEY = r"\$t\((?:[^()\n]|\([^()\n]*+\)){1,300}+\)"  # i18next
_DOLLAR = rf"{_NESTED_KEY}|\${_IDENTIFIER}\$?|\$\(\w+\)"
_COLON = rf"""(?<![^\s(\["'«„“‘{_ATTACHED}、。「（]):[A-Za-z_][A-Za-z0-9_]++(?!://|@):?"""
_TILDE = r"~[\d,#'vV]*[:@]{0,2}[A-Za-z%&~*?{}\[\];^]"  # Lisp and Scheme
_CODE = r"``[^`\n]{1,200}``|`(?:[^`'\n]|'(?=\w)){1,200}`"
_IN_ANGLES = r"<[^\s<>]++(?<=[:@][^<]*)>|<<\w[^<>]{0,80}>>"
_EMOJI = r"(?![©®™])(?=\p{Extended_Pictographic}|\p{Regional_Indicator}|[\d#*]\ufe0f?\u20e3)\X"

# White space that divides a string.
_LINE_BREAKS = r"\r\n\v\f\x1c-\x1e\x85\u2028\u2029"  # all at which `str.splitlines` breaks
_KEY = r"(?:(?:\p{L}{2,8}[+-]|[⌘⌥⇧⌃])++\S++(?<=[+⌘⌥⇧⌃].+|(?:Ctrl|Alt)-.+)|F\d{1,2}|Del|Ins|Esc)"
_SHORTCUT = rf"(?:\t|\\t){_KEY}(?=\s*$)"
_ESCAPE = r"\\[nt](?![a-z_]*[\\.]\w)"  # but not in a path

# An & that stands for "and" and is no accelerator. In lower case it looks like Book&marks, so
# those pairs are listed.
_AND = r"""
      \p{L}\p{Ll} & \p{Lu}\p{Ll}                      # Look&Feel
    | \d & \d
    | & [\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]   # which no single key types
    | \b (?i: look&feel | drag&drop | (?:copy|cut)&paste | (?:find|search)&replace | plug&play
            | (?:point|pick)&(?:click|place) | black&white | rock&roll | terms&conditions
            | q&as? | r&d | b&w ) \b
"""
ACCELERATOR = regex.compile(
    rf"(?:{_AND}) (*SKIP)(*FAIL) |"
    r"""
      (?<! [&\p{Lu}] ) & (?= \w )                     # &File, but not AT&T
    | (?<= \p{Lu} ) & (?= \p{Ll} )                    # E&xit
    | (?<= ^ \p{Lu} [\p{L}\ ]{0,30} ) _ (?= \p{L} )   # Save _As
    | ^ _ (?= \p{Lu} )                                # _File
    """,
    regex.VERBOSE,
)
# No kind of markup lacks all of these, so most prose needs no scanning.
SIGN_OF_MARKUP = regex.compile(
    rf"[{_LINE_BREAKS}]|:\S|www\."
    r"|[%{}<&$\\`\[@~\t\u20e3\p{Co}\p{Extended_Pictographic}\p{Regional_Indicator}]"
)

_FLAGS_BY_SYNTAX = {
    "printf": """c objc python php perl javascript java-printf awk tcl lua elisp librep go ruby d
        boost object-pascal gcc-internal gfc-internal""",
    "doubled_braces": "python-brace csharp rust c++",  # where {{ is a brace
    "braces": "java perl-brace fluent",
    "numbered": "qt qt-plural kde kde-kuit smalltalk ycp",
    "dollar": "sh",
    "tilde": "lisp scheme",
}
_SYNTAX_BY_FLAG = {
    f"{name}-format": syntax for syntax, names in _FLAGS_BY_SYNTAX.items() for name in names.split()
}
# These add a detail to a syntax. In ICU's ${sum} the sign is text, and Java's %n takes no argument.
_DETAIL_BY_FLAG = {**dict.fromkeys((ICU, JAVA, FLUENT), "bare_braces"), JAVA_PRINTF: "java"}
_GROUPS_BY_SYNTAX = {
    "printf": {"printf", "apple", "ruby"},
    "doubled_braces": {"braces"},
    "braces": {"braces"},
    "numbered": {"numbered"},
    "dollar": {"dollar", "braces"},
    "tilde": {"tilde"},
}
PLACEHOLDER_GROUPS = frozenset(
    {"named_percent", "colon", "bracketed", "weblate"}.union(*_GROUPS_BY_SYNTAX.values())
)


class Grammar(NamedTuple):
    """How to read the strings that have one set of flags."""

    markup: regex.Pattern  # a match's `lastgroup` names its kind
    placeholders: regex.Pattern  # the same for the inside of a tag or of code, with no tags
    filled_groups: frozenset[str]  # the kinds that a program fills in
    declared: bool  # whether a flag says so, or else it is a guess


def _placeholder_patterns(declared: set[str]) -> dict[str, str]:
    """Returns a pattern for each kind of placeholder, in the order in which they are tried."""
    patterns = {}
    if "doubled_braces" in declared:
        patterns["escaped_brace"] = r"\{\{[\w .]*\}\}|\{\{|\}\}"
    has_no_sign = declared & {"doubled_braces", "bare_braces"}
    patterns["braces"] = _BRACES if has_no_sign else rf"[$#%]?{_BRACES}"
    patterns["escaped_percent"] = "%[%n]" if "java" in declared else "%%"
    patterns["apple"] = _APPLE_VARIABLE
    if "printf" in declared:
        patterns["printf"] = _DECLARED_PRINTF
    elif "numbered" not in declared:
        patterns["named_percent"] = _NAMED_PERCENT
    patterns["ruby"] = _RUBY_REFERENCE
    patterns["numbered"] = r"%L?(?:\d{1,2}|n)" if "numbered" in declared else r"%L?\d+"
    if "numbered" not in declared and "printf" not in declared:
        patterns["printf"] = _GUESSED_PRINTF
        patterns["numbered"] = patterns.pop("numbered")  # so that "%1$s" is not read as "%1"
    if "tilde" in declared:
        patterns["tilde"] = _TILDE
    patterns |= {
        "dollar": _DOLLAR,
        "colon": _COLON,
        "weblate": _WEBLATE_PLACEHOLDER,
        "bracketed": _BRACKETED_NAME,
    }
    stray_signs = {"printf": "%", "doubled_braces": "{}"}
    if signs := "".join(stray_signs.get(syntax, "") for syntax in sorted(declared)):
        patterns["stray"] = f"[{signs}]"
    return patterns


def _compiled(patterns: dict[str, str]) -> regex.Pattern:
    groups = (f"(?P<{name}>{pattern})" for name, pattern in patterns.items())
    return regex.compile("|".join(groups), regex.DOTALL)


@lru_cache
def _compiled_for(declared: frozenset[str]) -> tuple[regex.Pattern, regex.Pattern]:
    placeholders = _placeholder_patterns(set(declared))
    markup = {
        "tag": TAG,
        "entity": _ENTITY,
        "link_open": _LINK_OPEN,
        "link_close": _LINK_CLOSE,
        "shortcode": _SHORTCODE,
        "address": ADDRESS,
        "path": _WINDOWS_PATH,
        **placeholders,
        "code": _CODE,
        "in_angles": _IN_ANGLES,
        "private": r"\p{Co}",
        "emoji": _EMOJI,
        "shortcut": _SHORTCUT,
        "line": rf"[{_LINE_BREAKS}]\s*",
        "tab": r"\t+",
        "escape": _ESCAPE,
    }
    return _compiled(markup), _compiled({"address": ADDRESS, **placeholders})


@lru_cache(maxsize=256)
def grammar_for(flags: tuple[str, ...]) -> Grammar:
    """Returns the grammar that a file's flags choose. A flag that names no syntax is ignored.

    What only looks like a placeholder of another syntax is still hidden from a model, but it is
    not one of the `filled_groups`, and so a translator is free to change it.
    """

    def syntaxes(prefix: str) -> frozenset[str]:
        names = (flag.removeprefix(prefix) for flag in flags if flag.startswith(prefix))
        return frozenset(_SYNTAX_BY_FLAG[name] for name in names if name in _SYNTAX_BY_FLAG)

    def groups_of(chosen: frozenset[str]) -> frozenset[str]:
        return frozenset(group for syntax in chosen for group in _GROUPS_BY_SYNTAX[syntax])

    declared = syntaxes("") | syntaxes("possible-")
    filled = groups_of(declared) or PLACEHOLDER_GROUPS - groups_of(syntaxes("no-"))
    if "ruby-format" in flags:
        filled |= {"braces"}  # %{name}
    details = {_DETAIL_BY_FLAG[flag] for flag in flags if flag in _DETAIL_BY_FLAG}
    return Grammar(*_compiled_for(declared | details), filled, bool(declared))
