"""What a reader gets from Markdown, by a real CommonMark parser with GFM's tables."""

from markdown_it import MarkdownIt

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PARSER.normalizeLinkText = lambda address: address
BLOCKS = {"p", "ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td"}


def spaced(text):
    """Give text as a browser shows it, with each run of space as one."""
    return " ".join(text.split())


def pieces(markdown):
    """Give the tag and the text of each cell, item and paragraph. A label is a piece of its own.

    Raises:
        AssertionError: If there is any other markup, except a link that shows its target.
    """
    found, around = [], []
    for token in PARSER.parse(markdown):
        if token.type == "inline":
            tag = "li" if around[-2:] == ["li", "p"] else around[-1]
            found += _inline_pieces(tag, token.children)
        else:
            assert token.tag in BLOCKS, f"{token.type} in {markdown!r}"
            around = [*around, token.tag] if token.nesting > 0 else around[:-1]
    return found


def _inline_pieces(tag, tokens):
    text = ""
    for token in tokens:
        if token.type == "strong_open":
            assert not text, f"an emphasis after {text!r}"
        elif token.type == "strong_close":
            yield "label", spaced(text)
            text = ""
        elif token.type in ("hardbreak", "softbreak"):
            text += "\n"
        else:
            assert token.type == "text" or token.markup == "autolink", token
            text += token.content
    yield tag, spaced(text)
