"""Changing YAML text in place, so that every untouched byte stays as the user wrote it."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from vaulterm.base.patterns import regex
from vaulterm.config.values import KeyPath
from vaulterm.config.yaml.tree import YamlEntry, YamlError, YamlNode, parse_yaml

# A change under an anchor spreads to its aliases; later passes put those back as they were.
MAX_PASSES = 6

_PLAIN = regex(r"(?:[^\W\d]|/|~/)[\w./@+~ -]*(?<! )|\d+(?:\.\d+){3}")
_NOT_TEXT = frozenset(("true", "false", "yes", "no", "on", "off", "y", "n", "null"))
_REST_OF_LINE = regex(r"[^\r\n]*")
_LINE_BREAK = regex(r"\r\n?|\n")
_ANCHOR = regex(r"&[^\s,\]}]+")
_COMMA = regex(r"\s*, *")


def patch_yaml(
    text: str, root: YamlNode, wanted: object, renamed: Mapping[KeyPath, str]
) -> tuple[str, Any]:
    """Edit `text` until it reads as `wanted`. Returns the text, and its data as read back."""
    for _pass in range(MAX_PASSES):
        patch = _Patch(text, renamed)
        patch.change_document(root, wanted)
        if not patch.splices:
            return text, root.data
        text = patch.apply()
        renamed = {}
        root = parse_yaml(text)
    raise YamlError("its layout is too unusual to edit safely.", 0)


def inline(value: object) -> str:
    """A value on one line, which any YAML reader takes as the same type."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(k)}: {inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    if isinstance(value, str) and _PLAIN.fullmatch(value) and value.lower() not in _NOT_TEXT:
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)


def _is_block(value: object) -> bool:
    """Whether the value is written as indented lines, and not inline."""
    if isinstance(value, list):
        return any(isinstance(item, dict) for item in value)
    return isinstance(value, dict) and bool(value)


def _block_lines(value: Any, indent: int) -> list[str]:
    margin = " " * indent
    if isinstance(value, list):
        return [f"{margin}- {inline(item)}" for item in value]
    lines = []
    for key, item in value.items():
        if _is_block(item):
            lines += [f"{margin}{inline(key)}:", *_block_lines(item, indent + 2)]
        else:
            lines.append(f"{margin}{inline(key)}:" + (f" {inline(item)}" if item != {} else ""))
    return lines


def _is_same(found: object, wanted: object) -> bool:
    """Whether the parsed data, whose scalars are all text, already means the wanted data."""
    if found == wanted or (found is None and wanted in ({}, [])):
        return True
    if isinstance(found, dict) and isinstance(wanted, dict):
        return found.keys() == wanted.keys() and all(_is_same(found[k], wanted[k]) for k in found)
    if isinstance(found, list) and isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(_is_same, found, wanted))
    return isinstance(wanted, int) and found == json.dumps(wanted)


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


class _Patch:
    """Collects the splices that turn a tree into the wanted data."""

    def __init__(self, text: str, renamed: Mapping[KeyPath, str]) -> None:
        self._text = text
        self._renamed = renamed
        first_break = _LINE_BREAK.search(text)
        self._newline = first_break[0] if first_break else "\n"
        self.splices: list[_Splice] = []

    def apply(self) -> str:
        pieces = []
        position = 0
        for start, end, replacement in sorted(self.splices, key=lambda splice: splice[:2]):
            pieces += [self._text[position:start], replacement]
            position = max(position, end)
        return "".join(pieces) + self._text[position:]

    def change_document(self, root: YamlNode, wanted: object) -> None:
        if root.data is not None:
            self._change(YamlEntry(None, root), wanted, (), in_flow=False)
        elif wanted:
            gap = self._newline if self._column(root.start) else ""
            body = "".join(line + self._newline for line in _block_lines(wanted, 0))
            self.splices.append(_Splice(root.start, root.end, gap + body))

    def _change(self, entry: YamlEntry, wanted: object, path: KeyPath, in_flow: bool) -> None:
        node = entry.value
        if _is_same(node.data, wanted):
            return
        if node.entries and isinstance(node.data, dict) and isinstance(wanted, dict):
            self._change_mapping(node, wanted, path)
        elif node.entries and isinstance(node.data, list) and isinstance(wanted, list):
            self._change_list(node, wanted, path)
        else:
            self._replace(entry, wanted, in_flow)

    def _replace(self, entry: YamlEntry, wanted: object, in_flow: bool) -> None:
        key, node = entry
        anchor = _ANCHOR.match(self._text, node.start, node.end)
        start = anchor.end() if anchor else node.start
        was_block = bool(node.entries) and not node.flow
        if key and not in_flow and not was_block and _is_block(wanted):
            if not anchor and not self._text[key.end : start].strip(": \t"):
                start = self._text.index(":", key.end) + 1
            self.splices.append(_Splice(start, node.end, ""))
            self._insert_lines(node.end, _block_lines(wanted, self._column(key.start) + 2))
            return
        lead = " " if anchor or start == node.end else ""
        if key and start == key.end:
            lead = ": "
        elif key and was_block and self._column(start) <= self._column(key.start):
            lead = "  "  # a list may start level with its key; nothing else may
        self.splices.append(_Splice(start, node.end, lead + inline(wanted)))

    def _change_mapping(self, node: YamlNode, wanted: dict[str, object], path: KeyPath) -> None:
        removed = []
        written = set()
        for index, entry in enumerate(node.entries):
            assert entry.key is not None
            key = entry.key.data
            if key not in node.data:
                continue  # the `<<` itself
            if (new_key := self._renamed.get((*path, key), key)) != key:
                self.splices.append(_Splice(entry.key.start, entry.key.end, inline(new_key)))
            written.add(new_key)
            if new_key in wanted or new_key in node.merged:
                self._change(entry, wanted.get(new_key), (*path, key), node.flow)
            else:
                removed.append(index)
        # A merged key cannot be taken out, only overridden with nothing.
        added = {
            key: wanted.get(key)
            for key in [*wanted, *sorted(node.merged)]
            if key not in written
            and not (key in node.merged and _is_same(node.data[key], wanted.get(key)))
        }
        self._resize(node, removed, added)

    def _change_list(self, node: YamlNode, wanted: list[object], path: KeyPath) -> None:
        surplus = len(node.entries) - len(wanted)
        removed: list[int] = []
        pending = iter(wanted)
        item = next(pending, None)
        for index, entry in enumerate(node.entries):
            if len(removed) < surplus and (item is None or not _is_same(entry.value.data, item)):
                removed.append(index)
            else:
                self._change(entry, item, (*path, index), node.flow)
                item = next(pending, None)
        self._resize(node, removed, wanted[len(node.entries) :])

    def _resize(self, node: YamlNode, removed: list[int], added: object) -> None:
        """Remove the entries at those indexes, and append the `added` ones."""
        if node.flow:
            self._resize_flow(node, removed, inline(added)[1:-1])
            return
        if added:
            column = self._column(self._entry_start(node.entries[-1]))
            self._insert_lines(node.end, _block_lines(added, column))
        for index in removed:
            entry = node.entries[index]
            start = self._entry_start(entry)
            margin = start - self._column(start)
            if margin and not self._text[margin:start].strip():  # its line goes too
                start = margin - (2 if self._text.endswith("\r\n", 0, margin) else 1)
            self.splices.append(_Splice(start, self._line_end(entry.value.end), ""))

    def _resize_flow(self, node: YamlNode, removed: list[int], added: str) -> None:
        starts = [(key or value).start for key, value in node.entries]
        ends = [value.end for _key, value in node.entries]
        for index in removed:
            comma = _COMMA.match(self._text, ends[index])
            self.splices.append(_Splice(starts[index], comma.end() if comma else ends[index], ""))
        last = max(set(range(len(starts))).difference(removed), default=None)
        if last is None:
            self.splices.append(_Splice(starts[0], starts[0], added))
            return
        if added:
            self.splices.append(_Splice(ends[last], ends[last], f", {added}"))
        if last + 1 in removed and "#" not in self._text[ends[last] : starts[last + 1]]:
            self.splices.append(_Splice(ends[last], starts[last + 1], ""))

    def _insert_lines(self, after: int, lines: list[str]) -> None:
        position = self._line_end(after)
        self.splices.append(_Splice(position, position, "".join(self._newline + x for x in lines)))

    def _entry_start(self, entry: YamlEntry) -> int:
        return entry.key.start if entry.key else self._text.rfind("-", 0, entry.value.start)

    def _column(self, position: int) -> int:
        return position - 1 - max(self._text.rfind(end, 0, position) for end in "\r\n")

    def _line_end(self, position: int) -> int:
        rest = _REST_OF_LINE.match(self._text, position)
        return rest.end() if rest else position
