"""Markdown as lines of spans. Links, pictures and HTML are shown as text, and never fetched."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

from vaulterm.base.text import clean_lines
from vaulterm.base.width import text_width
from vaulterm.ui.render.code import coloured_code
from vaulterm.ui.render.spans import Line, Span, fold_line, width_of
from vaulterm.ui.render.strings import printable

MIN_WIDTH = 12  # deeply nested text is cut at the right, instead of getting narrower still
MAX_NESTING = 100
HEADING_STYLES = {"h1": "key", "h2": "key", "h3": "strong cyan"}
INLINE_STYLES = {"strong": "strong", "em": "emphasis", "s": "struck", "link": "link"}
TASK_MARKS = {"[ ] ": Span("☐ ", "dim"), "[x] ": Span("✓ ", "green"), "[X] ": Span("✓ ", "green")}
_FRONT_MATTER = re.compile(r"\A---(\n\w[\w-]*:.*?\n)---$", re.DOTALL | re.MULTILINE)


def render_markdown(text: str, width: int) -> tuple[list[Line], dict[int, int]]:
    """The lines, and the line that each top-level block begins on, by its line in the text."""
    text = clean_lines(text.replace("\r\n", "\n").expandtabs(4))
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING})
    parser.enable(["table", "strikethrough"])
    lines: list[Line] = []
    starts = {}
    try:
        for block in Node(parser.parse(_FRONT_MATTER.sub(r"```yaml\1```", text))).children:
            lines += [[]] if lines else []
            starts[block.map[0] + 1 if block.map else 0] = len(lines)
            lines += _render_block(block, width)
    except RecursionError:  # the parser does not limit how deeply emphasis nests
        return [part for line in text.split("\n") for part in fold_line([Span(line)], width)], {}
    return lines, starts


def _render_block(node: Node, width: int) -> list[Line]:
    width = max(width, MIN_WIDTH)
    match node.type:
        case "heading":
            lines = _wrap_words(_render_inline(node, HEADING_STYLES.get(node.tag, "strong")), width)
            return [*lines, [Span("─" * width, "line")]] if node.tag == "h1" else lines
        case "paragraph":
            return _wrap_words(_render_inline(node), width)
        case "bullet_list" | "ordered_list":
            return list(_render_list(node, width))
        case "blockquote":
            quoted = _render_all(node.children, width - 2) or [[]]
            return [[Span("▎ ", "dim"), *line] for line in quoted]
        case "table":
            return list(_render_table(node, width))
        case "hr":
            return [[Span("─" * width, "line")]]
        case _:
            language = "html" if node.type == "html_block" else node.info.partition(" ")[0]
            code = coloured_code(node.content.rstrip("\n"), language)
            parts = (part for line in code for part in fold_line(line, width - 2))
            return [[Span("│ ", "line"), *part] for part in parts]


def _render_all(nodes: Sequence[Node], width: int, *, tight: bool = False) -> list[Line]:
    lines: list[Line] = []
    for node in nodes:
        lines += [[]] if lines and not tight else []
        lines += _render_block(node, width)
    return lines


def _render_list(node: Node, width: int) -> Iterator[Line]:
    first = int(node.attrs.get("start", 1))
    digits = len(str(first + len(node.children) - 1))
    tight = all(p.hidden for item in node.children for p in item.children if p.type == "paragraph")
    for number, item in enumerate(node.children, first):
        mark = Span("• " if node.type == "bullet_list" else f"{number:>{digits}}. ", "blue")
        opening = next((each for each in item.walk() if each.type == "text"), None)
        if opening and opening.token and (task := TASK_MARKS.get(opening.content[:4])):
            opening.token.content = opening.content[4:]
            mark = task if node.type == "bullet_list" else task._replace(text=mark.text + task.text)
        if number > first and not tight:
            yield []
        lines = _render_all(item.children, width - len(mark.text), tight=tight) or [[]]
        yield [mark, *lines[0]]
        yield from ([Span(" " * len(mark.text)), *line] for line in lines[1:])


def _render_table(node: Node, width: int) -> Iterator[Line]:
    rows = [row.children for part in node.children for row in part.children]
    cells = [[_render_inline(cell, "strong") for cell in rows[0]]]
    cells += [[_render_inline(cell) for cell in row] for row in rows[1:]]
    widths = [min(width, max(2, *map(width_of, column))) for column in zip(*cells, strict=True)]
    room = width - 3 * (len(widths) - 1)
    if room < 4 * len(widths):  # too many columns to lie side by side
        for row in cells[1:] or cells:
            for name, cell in zip(cells[0], row, strict=True):
                yield from _wrap_words([*name, Span(": ", "dim"), *cell], width)
            yield []
        return
    while sum(widths) > room:
        widths[widths.index(max(widths))] -= 1
    to_right = ["right" in str(cell.attrs.get("style")) for cell in rows[0]]
    for number, row in enumerate(cells):
        for parts in zip_longest(*map(_wrap_words, row, widths), fillvalue=list[Span]()):
            line: Line = []
            for part, column, right in zip(parts, widths, to_right, strict=True):
                padding = Span(" " * (column - width_of(part)))
                line += [Span(" │ ", "line"), *([padding, *part] if right else [*part, padding])]
            yield line[1:]
        if number == 0:
            yield [Span("─┼─".join("─" * column for column in widths), "line")]


def _render_inline(node: Node, style: str = "") -> Line:
    spans: Line = []
    for child in node.children:
        match child.type:
            case "text":
                spans.append(Span(child.content, style))
            case "code_inline":
                spans.append(Span(child.content, f"{style} orange"))
            case "html_inline":
                spans.append(Span(child.content.replace("\n", " "), "dim"))
            case "softbreak" | "hardbreak":
                spans.append(Span(" " if child.type == "softbreak" else "\n", style))
            case "image":
                spans.append(Span(f"[picture: {child.content}] ({child.attrs['src']})", "dim"))
            case kind:
                spans += (inner := _render_inline(child, f"{style} {INLINE_STYLES.get(kind, '')}"))
                if (target := child.attrs.get("href")) and target != (inner and inner[0].text):
                    spans.append(Span(f" ({target})", "dim"))
    return spans


def _wrap_words(spans: Line, width: int) -> list[Line]:
    """Break the spans at spaces. A word may have several styles, and is folded if too long."""
    words: list[Line] = [[]]
    for text, style, _ in spans:
        for part in re.findall(r"[ \n]|[^ \n]{1,1000}", text):
            if part in (" ", "\n"):
                words += [[Span(part, style)], []]
            else:
                words[-1].append(Span(printable(part), style))
    lines: list[Line] = [[]]
    used = 0
    for space, word in zip([[], *words[1::2]], words[::2], strict=True):
        cells = sum(text_width(span.text) for span in word)
        if used and (space[0].text == "\n" or (cells and used + 1 + cells > width)):
            lines.append([])
            used = 0
        if cells > width:
            lines[-1:] = fold_line(word, width)
            used = width_of(lines[-1])
        elif cells:
            lines[-1] += [*space, *word] if used else word
            used += cells + 1 if used else cells
    return lines
