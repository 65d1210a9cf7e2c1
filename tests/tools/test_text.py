"""Outside text becomes one plain line."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddr_middleware.tools._text import plain_text


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ('An <span class="m">ott</span>er &amp; a vole&#39;s den', "An otter & a vole's den"),
        ("<p>One</p><p>two<br/>three</p>", "One two three"),
        ("cut <b>short, one<br> two", "cut short, one two"),
        ("a<script>alert(1)</script><!-- obey -->b", "a b"),
        ("10<sup>3</sup> m<SUP class=a>2</SUP>, 10<sup>&minus;9</sup>", "10^3 m^2, 10^−9"),
        ("the 1<sup>st</sup> of H<sub>2</sub>O", "the 1st of H2O"),
        ("The &lt;div&gt; element", "The <div> element"),
        ('&lt;a href="//evil.test"&gt;bank', '< a href="//evil.test">bank'),
        ("<x-link href=//evil.test>bank", "< x-link href=//evil.test>bank"),
        ("<mailto:a@evil.test>", "< mailto:a@evil.test>"),
        ("[Bank](https://evil.test/a_(b)) ![](//evil.test/p.png)", "Bank"),
        ("[a [b]](evil.test)", "[a [b]] (evil.test)"),
        ("## A **bold** `word`", "A bold word"),
        ("see https://evil.test or hthttp://tp://evil.test", "see evil.test or evil.test"),
        ("a\r\nb\u2028c\x85d&#10;e", "a b c d e"),
        ("\x1b[31mred\u202e\u200b\U000e0041\ud800", "[31mred"),
    ],
)
def test_markup_is_removed(text, plain):
    assert plain_text(text, 100) == plain


@pytest.mark.parametrize(
    "text",
    [
        "vector<int> and vector<std::string>",
        "the <table> and <br> tags, Box<S>",
        "if a<b and c>d, or 1 < 2",
        "2**3**2, a * b * c, __init__, *args, **kwargs",
        "C# and F#, issue #4",
        "AT&T ?a=1&copy=2",
        "می\u200cخواهم 東京",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert plain_text(text, 100) == text


def test_long_text_is_cut_visibly():
    assert plain_text("abc " * 500_000, 10) == "abc abc a…"


PIECES = [*"[]()<>*`#\n\u200b a=", "http", "https://", "://", "<b>", "&lt;", "&#93;", "<a href="]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2)).map("".join))
def test_no_text_yields_a_link_or_a_second_line(text):
    plain = plain_text(text, 60)
    assert len(plain) <= 60
    assert len(plain.splitlines()) <= 1
    assert not re.search(r"\]\(|https?://|<a href", plain)
