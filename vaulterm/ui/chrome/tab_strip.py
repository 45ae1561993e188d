"""The top line: the Hosts button, the tabs, and the chip that counts news."""

from functools import partial
from typing import NamedTuple

from vaulterm.ui.chrome import signs
from vaulterm.ui.kit.text import Line, Span, button, fit, joined, shorten, spread, width_of
from vaulterm.ui.window import TerminalWindow
from vaulterm.workspace.layout.tabs import Tab

FULL, NO_HOST, NO_STATE, STUB = range(4)
# How much the active tab and the others say, from roomy to cramped.
DETAIL_STEPS = (
    (FULL, FULL),
    (FULL, NO_HOST),
    (NO_HOST, NO_HOST),
    (NO_HOST, NO_STATE),
    (NO_STATE, NO_STATE),
    (NO_STATE, STUB),
)
OVERFLOW_WIDTH = 10


class Piece(NamedTuple):
    line: Line
    tab: Tab | None = None


class TabStrip(NamedTuple):
    line: Line
    extents: list[tuple[range, Tab]]


def chip_text(count: int) -> str:
    return "1 needs you" if count == 1 else f"{count} need you"


def tab_strip(window: TerminalWindow, width: int, beat: int) -> TabStrip:
    page = window.overlays.page
    on_hosts = page is not None and page.title == "Hosts"
    home = button(
        "≡ Hosts" if width >= 60 else "≡",
        window.does("page.hosts"),
        "selected strong" if on_hosts else "dim",
    )
    news = window.hub.attention.news()
    chip = [button(chip_text(len(news)), window.does("news.list"), "on-pink")] if news else []
    plus = button("+", window.does("tab.new"), "dim")
    room = width - width_of([home, plus, *chip])
    for detail in DETAIL_STEPS:
        if len(window.workspace.tabs) * 8 > room and detail != DETAIL_STEPS[-1]:
            continue
        pieces = _pieces(window, detail, beat)
        if sum(width_of(piece.line) for piece in pieces) <= room:
            break
    else:
        pieces = _around_active(window, pieces, room)
    line, extents = [home], []
    for piece in pieces:
        x = width_of(line)
        line += piece.line
        if piece.tab:
            extents.append((range(x, min(width_of(line), width - width_of(chip))), piece.tab))
    return TabStrip(spread([*line, plus], chip, width), extents)


def _pieces(window: TerminalWindow, detail: tuple[int, int], beat: int) -> list[Piece]:
    tabs, pieces, island = window.workspace.tabs, [], None
    for number, tab in enumerate(tabs, 1):
        if tab.island and tab.island != island:
            pieces.append(Piece(_island(window, tab, beat)))
        island = tab.island
        if not window.is_folded_away(tab):
            line = _tab(tab, number, detail[tab is not window.active], beat)
            shown = tab is window.active and window.overlays.page is None
            pieces.append(Piece(fit(line, width_of(line), "selected" * shown), tab))
    return pieces


def _tab(tab: Tab, number: int, detail: int, beat: int) -> Line:
    pane = signs.foremost(tab)
    program = shorten(pane.status.program or "", 22 if detail < NO_STATE else 12)
    edge = Span("▌", tab.colour) if tab.colour else Span("▏", "purple" if tab.island else "line")
    line = [edge, Span(f"{'⚑' * tab.pinned}{number} ", tab.colour or "dim")]
    if detail >= NO_STATE and not tab.name and pane.status.kind == "shell":
        program = ""  # the host tells one shell from another better
    if detail == FULL or (detail < STUB and (tab.name or not program)):
        line += [Span(shorten(tab.name or pane.host_label, 18), "strong"), Span(" ")]
        program = "" if detail == NO_STATE else program
    elif detail == STUB:
        line.append(Span(f"{shorten(tab.name or program or pane.host_label, 6)} ", "dim"))
    if detail < STUB:
        state = signs.state_word(pane) if detail < NO_STATE else Span("")
        if words := joined([Span(program), state]):
            line += [*words, Span(" ")]
    if (sign := signs.sign(pane, beat)).text:
        line += [sign, Span(" ")]
    return line


def _island(window: TerminalWindow, first: Tab, beat: int) -> Line:
    tabs = window.workspace.tabs
    name, toggle = shorten(first.island or "", 16), window.does("island.toggle", first.id)
    if first.island not in tabs.collapsed:
        return [button(f"▾ {name}", toggle, "purple strong")]
    members = [tab for tab in tabs if tab.island == first.island]
    sign = signs.sign(min(map(signs.foremost, members), key=signs.urgency), beat)
    return [button(f"▸ {name} ({len(members)})", toggle, "purple strong"), sign]


def _around_active(window: TerminalWindow, pieces: list[Piece], room: int) -> list[Piece]:
    active = window.active
    first = last = next((n for n, piece in enumerate(pieces) if piece.tab is active), 0)
    room -= OVERFLOW_WIDTH + (width_of(pieces[first].line) if pieces else 0)
    for distance in range(1, len(pieces)):
        for n in (last + 1, first - 1)[:: 1 if distance % 2 else -1]:
            if 0 <= n < len(pieces) and (needed := width_of(pieces[n].line)) <= room:
                first, last, room = min(first, n), max(last, n), room - needed
                break
    peek = partial(button, click=window.does("page.peek"), style="dim")
    after = len(pieces) - last - 1
    return [
        *([Piece([peek(f"‹{first}")])] if first else []),
        *pieces[first : last + 1],
        *([Piece([peek(f"{after}›")])] if after > 0 else []),
    ]
