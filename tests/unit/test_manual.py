"""The manual stays short, and no link in the repository's Markdown leads nowhere."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
MAX_WORDS = 28_000


def pages():
    folders = ("docs", "deploy", "contracts", "libs", "services", "tests", ".github")
    nested = (page for folder in folders for page in (ROOT / folder).rglob("*.md"))
    return [*ROOT.glob("*.md"), *(page for page in nested if "node_modules" not in page.parts)]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    return [url for it in inline if (url := it.attrGet("href") or it.attrGet("src"))]


def anchors(page):
    """As GitHub makes them from the headings."""
    seen = Counter()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def resolves(page, link):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = (page.parent / unquote(url.path)).resolve() if url.path else page
    return target.exists() and (not url.fragment or unquote(url.fragment) in anchors(target))


def test_the_manual_is_within_its_word_limit():
    manual = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in manual) <= MAX_WORDS


def test_every_relative_link_and_anchor_resolves():
    found = [(page, link) for page in pages() for link in links(page)]
    assert len(found) > 100
    broken = [f"{page.relative_to(ROOT)}: {it}" for page, it in found if not resolves(page, it)]
    assert broken == []
