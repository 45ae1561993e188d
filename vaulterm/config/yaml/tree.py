"""YAML text as a tree, with each value's position in the text. Scalars stay text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from vaulterm.base.patterns import regex
from vaulterm.base.text import escaped
from vaulterm.config.values import KeyPath

MAX_DEPTH = 32
MAX_EXPANDED_SIZE = 16 * 1024 * 1024  # with every alias written out
_NODE_SIZE = 16
_TAB_INDENT = regex(r"(?m)^ *\t[ \t]*[^\s#]")
_NULLS = ("", "~", "null", "Null", "NULL")


class YamlError(Exception):
    def __init__(self, problem: str, position: int) -> None:
        super().__init__(problem)
        self.position = position


class YamlEntry(NamedTuple):
    key: "YamlNode | None"  # None in a list
    value: "YamlNode"


@dataclass(slots=True)
class YamlNode:
    data: Any  # a dict, a list, text or None, with aliases and `<<` merges applied
    start: int
    end: int  # of its last character of content: no trailing comment or blank line
    size: int = _NODE_SIZE
    flow: bool = False
    alias: bool = False
    raw: bool = False  # quoted, or a block of text: its tabs are content
    entries: list[YamlEntry] = field(default_factory=list)
    merged: frozenset[str] = frozenset()  # the keys that `<<` brings in

    def position_of(self, path: KeyPath) -> int:
        """Where the key at `path` is written, or else its nearest parent."""
        node, position = self, self.start
        for step in path:
            for index, (key, value) in enumerate(node.entries):
                if step == (key.data if key else index):
                    node, position = value, (key or value).start
                    break
        return position


def parse_yaml(text: str) -> YamlNode:
    """The root of the text's one document. Raises YamlError."""
    # Outside quotes, two kinds of blank become spaces: tabs, which YAML allows between words and
    # ruamel does not, and the no-break spaces of text that was copied from a web page.
    spaced = re.sub("[\t\xa0\u202f]", " ", text)
    if spaced == text:
        return _build_tree(text)
    indent = _TAB_INDENT.search(text)
    try:
        root = _build_tree(spaced)
    except YamlError:
        if indent:
            raise _tab_error(indent.start()) from None
        raise
    parsed = list(spaced)
    unquoted = list(text)
    for node in _raw_scalars(root):
        parsed[node.start : node.end] = text[node.start : node.end]
        unquoted[node.start : node.end] = spaced[node.start : node.end]
    if indent := _TAB_INDENT.search("".join(unquoted)):
        raise _tab_error(indent.start())
    restored = "".join(parsed)
    return root if restored == spaced else _build_tree(restored)


def _tab_error(position: int) -> YamlError:
    return YamlError("it is indented with a tab. YAML needs spaces.", position)


def _raw_scalars(node: YamlNode) -> Iterator[YamlNode]:
    if node.raw:
        yield node
    for entry in node.entries:
        yield from _raw_scalars(entry.value)


def _build_tree(text: str) -> YamlNode:
    try:
        return _TreeBuilder(text).document()
    except MarkedYAMLError as error:
        # An unclosed quote or a missing colon is noticed later than it is made.
        opened = error.context_mark if "scanning" in (error.context or "") else None
        mark = opened or error.problem_mark
        raise YamlError(_explain_error(error), mark.index if mark else 0) from None
    except ReaderError as error:
        raise YamlError("it holds a control character.", error.position) from None
    except (ValueError, OverflowError, AssertionError):
        raise YamlError("it holds an escape or a directive that YAML does not have.", 0) from None


def _explain_error(error: MarkedYAMLError) -> str:
    problem = escaped(str(error.problem), 200)
    if "mapping values are not allowed" in problem:
        return 'unexpected ":". Check the indentation, and put text that holds ": " in quotes.'
    if "cannot start any token" in problem:
        return f"{problem.partition(' that ')[0]} at the start of a value. Quote or remove it."
    if "block" in (error.context or ""):
        return f"the indentation does not line up, or a quote ends early ({problem})."
    if "flow" in (error.context or "") and error.context_mark:
        return f"{problem}, in the brackets that open on line {error.context_mark.line + 1}."
    return f"{problem} {error.context or ''}".strip() + "."


class _TreeBuilder:
    """Makes nodes from the events of ruamel's parser, within limits of depth and size."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._events: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
        self._anchors: dict[str, YamlNode] = {}

    def document(self) -> YamlNode:
        root = YamlNode(None, len(self._text), len(self._text))
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                node = self._read_node(next(self._events), 0)
                if root.data is None:
                    root = node
                elif node.data is not None:
                    raise YamlError('a second document begins. Remove the "---".', node.start)
        return root

    def _read_node(self, event: Any, depth: int) -> YamlNode:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, events.AliasEvent):
            if (target := self._anchors.get(event.anchor)) is None:
                raise YamlError(f'no anchor "&{escaped(event.anchor)}" comes before it.', start)
            return YamlNode(target.data, start, end, target.size, alias=True)
        if event.tag and not str(event.tag).startswith("tag:yaml.org,"):
            raise YamlError('text that begins with "!" needs quotes.', start)
        if isinstance(event, events.ScalarEvent):
            node = self._read_scalar(event, start, end)
        elif depth >= MAX_DEPTH:
            raise YamlError(f"it is nested more than {MAX_DEPTH} levels deep.", start)
        else:
            node = self._read_collection(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _read_scalar(self, event: Any, start: int, end: int) -> YamlNode:
        if event.style in ("|", ">"):
            end = start + len(self._text[start:end].rstrip())
        data = None if not event.style and event.value in _NULLS else event.value
        return YamlNode(data, start, end, _NODE_SIZE + len(event.value), raw=bool(event.style))

    def _read_collection(self, opening: Any, depth: int) -> YamlNode:
        start = opening.start_mark.index
        node = YamlNode(None, start, start, flow=bool(opening.flow_style))
        is_mapping = isinstance(opening, events.MappingStartEvent)
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            key = None
            if is_mapping:
                key = self._read_key(event, depth)
                event = next(self._events)
            value = self._read_node(event, depth)
            if key and value.start == value.end:  # ruamel puts an empty value at the next token
                colon = re.compile(r"[ \t]*:").match(self._text, key.end)
                value.start = value.end = colon.end() if colon else key.end
            node.entries.append(YamlEntry(key, value))
            node.size += value.size + (key.size if key else 0)
            if node.size > MAX_EXPANDED_SIZE:
                raise YamlError("with its aliases written out, the file is too large.", value.start)
        node.end = event.end_mark.index if node.flow else node.entries[-1].value.end
        if is_mapping:
            _fill_mapping(node)
        else:
            node.data = [entry.value.data for entry in node.entries]
        return node

    def _read_key(self, event: Any, depth: int) -> YamlNode:
        key = self._read_node(event, depth)
        if key.data is None and not key.alias:
            key.data = event.value  # a host may be called null
        if not isinstance(key.data, str):
            raise YamlError('a key must be text. Put text that holds "{" in quotes.', key.start)
        return key


def _fill_mapping(node: YamlNode) -> None:
    written: dict[str, object] = {}
    merged: dict[str, object] = {}
    for key, value in node.entries:
        assert key is not None
        if key.data == "<<" and not key.raw:
            for source in value.data if isinstance(value.data, list) else [value.data]:
                if not isinstance(source, dict):
                    raise YamlError('"<<" takes the alias of a set of keys.', key.start)
                merged = source | merged
        elif key.data in written:
            raise YamlError(f'the key "{escaped(key.data)}" is given twice.', key.start)
        else:
            written[key.data] = value.data
    node.data = merged | written
    node.merged = frozenset(merged)
