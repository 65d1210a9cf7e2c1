"""Turning a file's bytes into text, for `OpenFileTool` and for logs. chardet names the encoding."""

import codecs
import re

import chardet

# chardet weighs only 16 KB, where much ASCII drowns a few accents. So it is not shown these.
_NO_EVIDENCE = re.compile(
    rb"(?<=\n)(?:[\t\r -~]{3,}+\n|(?:  )++)"  # Lines of ASCII, and indents.
    rb"|(?<=[ -~]{24})[ -~]{8}(?=[ -~]{24})"  # The middle of a long run of ASCII.
    rb"|\x1b\[(?=[!-~])|(?<=\n)\x1a\Z"  # Colour codes and DOS's end mark, which pass for binary.
)
# A word in these alphabets is a run of letters above ASCII. A lone such letter is an accent.
_OTHER_ALPHABETS = ["cp1251", "koi8-r", "koi8-u", "cp1253", "cp1255", "cp1256", "cp874", "tis-620"]
_OTHER_WORD = re.compile(rb"[\xc0-\xff]{2}")
# Control codes, less those of text files: bell to carriage return, DOS's end mark and escape.
_CONTROL = re.compile(r"[\x01-\x06\x0e-\x19\x1c-\x1f]")


class NotTextError(Exception):
    """The bytes cannot be read as text. The message follows the file's name."""


def check_encoding(encoding: str) -> str:
    """Python's name for a text encoding. Any other name raises `ValueError`."""
    try:
        "".encode(encoding)  # Unlike a lookup, this refuses codecs such as "hex".
    except (LookupError, ValueError):
        raise ValueError(f"{encoding!r} is not a text encoding, as 'utf-8' or 'gbk' is") from None
    return codecs.lookup(encoding).name


def decode(data: bytes, given: str | None = None) -> tuple[str, str]:
    """The text, without a byte order mark, and the name of its encoding."""
    encoding = _reported_name(given or _detect(data), data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        fault = f"line {line} is not valid {encoding.upper()}"
        raise NotTextError(f"is binary, damaged or in another encoding: {fault}") from None
    controls = len(_CONTROL.findall(text))
    if "\0" in text or text.startswith("%PDF-") or controls > max(1, len(text) / 20):
        raise NotTextError("is a binary file, not text")
    if not given and text.encode() == data:  # ASCII fits whichever code page chardet names.
        encoding = "utf-8"
    return text.removeprefix("\ufeff"), encoding


def _detect(data: bytes) -> str:
    unlikely = [] if _OTHER_WORD.search(data) else _OTHER_ALPHABETS
    guesses = chardet.detect_all(
        _NO_EVIDENCE.sub(b"", data),
        max_bytes=len(data) + 1,  # The first accent may come last.
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=[*unlikely, "shift_jis_2004"],  # Unlike cp932, it reads "\" as "¥".
        compat_names=False,
    )
    # A few accents score about alike in several Latin code pages. The commonest wins such a tie.
    best = max(guesses, key=lambda g: g["confidence"] * (1.2 if g["encoding"] == "cp1252" else 1))
    return best["encoding"] or "utf-8"


def _reported_name(encoding: str, data: bytes) -> str:
    """The name as the artifact gives it: with the byte order, and "windows-1252" for "cp1252"."""
    if encoding in ("utf-16", "utf-32"):
        is_big = data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
        return f"{encoding}-{'be' if is_big else 'le'}"
    return encoding.removesuffix("-sig").replace("cp125", "windows-125")
