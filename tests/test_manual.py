"""The manual's links lead somewhere, and no page is cut off from the README."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).resolve().parent.parent
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]


def parse(page: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def relative_links(page: Path) -> Iterator[tuple[Path, str]]:
    """The file and anchor of each link and image that stays in the repository."""
    for block in parse(page):
        for token in block.children or ():
            if address := token.attrGet("href") or token.attrGet("src"):
                parts = urlsplit(str(address))
                if not parts.scheme:
                    target = page.parent / unquote(parts.path) if parts.path else page
                    yield target.resolve(), unquote(parts.fragment)


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from headings: a repeated one is numbered."""
    tokens = parse(page)
    titles = (
        "".join(part.content for part in tokens[index + 1].children or ())
        for index, token in enumerate(tokens)
        if token.type == "heading_open"
    )
    counts = Counter(re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles)
    return {*counts, *(f"{slug}-{number}" for slug, count in counts.items() for number in range(1, count))}


def broken_links(page: Path) -> list[tuple[Path, str]]:
    return [
        (target, anchor)
        for target, anchor in relative_links(page)
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_and_anchor_resolves(page):
    assert broken_links(page) == []


def test_every_page_can_be_reached_from_the_readme():
    unreached, waiting = set(PAGES) - {README}, [README]
    while waiting:
        found = {target for target, _ in relative_links(waiting.pop())} & unreached
        unreached -= found
        waiting += found
    assert unreached == set()


def test_a_missing_file_image_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `cuts.csv` file\n"
        "[here](#the-cutscsv-file), [outside](https://example.com/gone.md), `[code](code.md)`\n"
        "[file](gone.md), ![image](gone.png), [heading](page.md#comment)\n"
        "```sh\n# comment\n```\n"
    )
    found = [(target.name, anchor) for target, anchor in broken_links(page)]
    assert found == [("gone.md", ""), ("gone.png", ""), ("page.md", "comment")]
