"""Comparing place names, and the other spellings under which the geocoder may hold one."""

import re
import unicodedata
from itertools import product
from typing import NamedTuple

_APOSTROPHE = re.compile("['’‘ʼʻ`]")
_GAP = re.compile(r"[ \-‐-―−]+")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_FULL_WORDS = {"st": "saint", "ste": "sainte", "mt": "mount", "ft": "fort"}
# The geocoder searches a place's main names, and its name in the one language that is asked for.
# So each script has the languages in which some capital is written with it.
_SCRIPTS = """
    ARABIC ar fa ur ps, ARMENIAN hy, BENGALI bn, CJK zh ja, CYRILLIC ru uk bg sr mk be kk ky tg mn,
    DEVANAGARI hi ne, ETHIOPIC am ti, GEORGIAN ka, GREEK el, HANGUL ko, HEBREW he, HIRAGANA ja,
    KATAKANA ja, KHMER km, LAO lo, MYANMAR my, SINHALA si, TAMIL ta, THAANA dv, THAI th, TIBETAN dz
"""
_LANGUAGES_OF_SCRIPT = {script: rest for script, *rest in map(str.split, _SCRIPTS.split(","))}
# The words for "city" that end an official name, as in 北京市.
_CITY_ENDINGS = {"zh": ("市",), "ja": ("市", "都"), "ko": ("시", "특별시", "광역시", "직할시")}
_TOWN_ENDINGS = {
    *"区區町村县縣",
    "มหานคร",
    *(end for ends in _CITY_ENDINGS.values() for end in ends),
}


class Query(NamedTuple):
    """What the geocoder is asked."""

    text: str
    language: str


def fold(text: str) -> str:
    """Text without case, accents, punctuation and abbreviations."""
    letters = unicodedata.normalize("NFKD", _APOSTROPHE.sub("", text).casefold())
    bare = (c for c in letters.translate(_PLAIN_LETTERS) if not unicodedata.combining(c))
    # The marks that remain are vowels, as in India's scripts.
    words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in bare).split()
    first = [_FULL_WORDS.get(word, word) for word in words[:-1]]  # A last "MT" is Montana.
    return unicodedata.normalize("NFC", " ".join(first + words[-1:]))


def is_short_for(given: str, name: str) -> bool:
    """True of "frankfurt" and Frankfurt am Main, but not of "san" and San Diego."""
    full = fold(name)
    if not full.startswith(f"{given} "):
        return full.startswith(given) and full.removeprefix(given) in _TOWN_ENDINGS
    rest = re.findall(r"[^\W_]+", _APOSTROPHE.sub("", name))[len(given.split()) :]
    return "(" in name or rest in (["City"], ["D", "C"]) or "".join(rest[:1]).islower()


def script_languages(name: str) -> list[str]:
    """The languages that are written in the name's script. None are listed for the Latin one."""
    script = unicodedata.name(name[:1] or " ", "").partition(" ")[0]
    return _LANGUAGES_OF_SCRIPT.get(script, [])


def spellings(name: str) -> list[str]:
    """The name, and then the other texts that may find it, likeliest first."""
    texts = [name]
    if len(name) == 2:  # Two characters must match in full, where more would match as a prefix.
        texts += [
            name + end for key in script_languages(name) for end in _CITY_ENDINGS.get(key, ())
        ]
    first, *rest = _GAP.split(name)
    starts = [first]
    for short, full in _FULL_WORDS.items():
        if rest and fold(first) in (short, full):
            starts += [full, short, f"{short}."]
    for start, apostrophe in product(starts, "'’"):
        forms = ["-".join([start, *rest]), " ".join([start, *rest])]
        if len(start) <= 3 and rest:  # An article stands apart: La Roche-sur-Yon.
            forms.append(f"{start} {'-'.join(rest)}")
        texts += [_APOSTROPHE.sub(apostrophe, form) for form in forms if ".-" not in form]
    # Whatever its punctuation, a name is among the matches for its first word.
    return list(dict.fromkeys([*texts, first]))
