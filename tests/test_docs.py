import re
from pathlib import Path

import pytest

from scripts.reference import pages
from vaulterm.hub.commands import all_sections

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
INDEX = DOCS / "README.md"
MANUAL = sorted(DOCS.rglob("*.md"))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_generated_references_are_current():
    for path, text in pages().items():
        assert path.read_text() == text, "run scripts/reference.py"


def test_no_two_commands_share_a_name_or_a_key():
    commands = [command for section in all_sections() for command in section.commands]
    for taken in ([each.name for each in commands], [each.key for each in commands if each.key]):
        assert len(taken) == len(set(taken))


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *MANUAL], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_index_lists_every_page():
    listed = {DOCS / file for file in re.findall(r"\]\(([^)#]+)", INDEX.read_text())}
    assert set(MANUAL) - listed == {INDEX}
