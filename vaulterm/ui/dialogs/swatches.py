"""Samples of colours, for the lists that offer them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from vaulterm.terminal.schemes.catalog import Scheme, find_scheme
from vaulterm.ui.dialogs.picker import Item
from vaulterm.ui.kit.text import Line, Span
from vaulterm.ui.kit.theme import TINTS, hex_colour
from vaulterm.workspace.commands.tabs import INHERIT


def swatch(scheme: Scheme) -> list[Span]:
    if scheme.colours is None:
        return [Span("terminal's own", "dim")]
    ground = f"bg:{hex_colour(scheme.colours.background)}"
    inks = (scheme.colours.foreground, *scheme.colours.ansi[1:7])
    return [Span(" ", ground), *(Span("■ ", f"{ground} fg:{hex_colour(ink)}") for ink in inks)]


def scheme_items(
    schemes: Mapping[str, Scheme],
    current: str | None,
    choose: Callable[[str], object],
    *,
    inherit: bool,
) -> list[Item]:
    chosen = find_scheme(schemes, current) if current else None

    def item(name: str, scheme: Scheme | None) -> Item:
        tick = Span("✓ " if scheme is chosen else "  ", "green")
        return Item(name, partial(choose, name), swatch(scheme) if scheme else (), [tick])

    return [item(INHERIT, None)] * inherit + [item(*each) for each in schemes.items()]


def option_items(
    schemes: Mapping[str, Scheme], options: Sequence[str], choose: Callable[[str], object]
) -> list[Item]:
    """Plain items, unless the options are all the schemes or all the tints."""
    colours = {name: swatch(scheme) for name, scheme in schemes.items()}
    tints = {tint: [Span("    ", f"on-{tint}")] for tint in TINTS}
    samples: dict[str, Line] = next((s for s in (colours, tints) if s.keys() <= {*options}), {})
    return [Item(each, partial(choose, each), samples.get(each, ())) for each in options]
