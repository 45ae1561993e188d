"""A checked YAML file that people edit too: read quickly, changed without losing a byte.

The YAML parser is slow to import and to run, so the data of the last good text is kept in the
state folder, and a launch that finds the same text needs no parser.
"""

import codecs
import contextlib
import json
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

from vaulterm import __version__
from vaulterm.config.files import read_file, signature, update_file, write_atomically
from vaulterm.config.models import ConfigError
from vaulterm.config.values import FILE_VERSION, BadValue, KeyPath

T = TypeVar("T")
Renames: TypeAlias = dict[KeyPath, str]
# Changes the file's data in place, given its checked content. Returns the keys that it renamed.
Edit: TypeAlias = Callable[[dict[str, Any], T], Renames | None]

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"": "utf-8",
}


def section(data: dict[str, Any], key: str) -> dict[str, Any]:
    """The mapping under a key, created if need be."""
    if data.get(key) is None:
        data[key] = {}
    found: dict[str, Any] = data[key]
    return found


def _line_number(text: str, position: int) -> int:
    return len(re.findall(r"\r\n?|\n", text[:position])) + 1


def _mark_of(content: bytes) -> bytes:
    return next(mark for mark in _BYTE_ORDER_MARKS if content.startswith(mark))


class YamlFile(Generic[T]):
    """Holds a file's last good content, and the error of its latest reading."""

    def __init__(self, path: Path, state_dir: Path, check: Callable[[object], T]) -> None:
        self.path = path
        self.content = check(None)
        self.error: ConfigError | None = None
        self.ever_loaded = False
        self._check = check
        self._cache = state_dir / f"{path.name}.cache"
        self._signature: object = None
        self._loading = threading.Lock()

    def changed_on_disk(self) -> bool:
        return signature(self.path) != self._signature

    def load(self) -> None:
        """Never raises: a broken file sets `error` and leaves the last good `content`."""
        with self._loading:
            before = signature(self.path)
            try:
                self.content = self._read(self._decode(read_file(self.path) or b""))
            except ConfigError as error:
                self.error = error
            else:
                self.error, self.ever_loaded = None, True
            self._signature = before  # last, so that no other thread trusts the old content

    def update(self, edit: Edit[T]) -> None:
        """Apply an edit to the file as it is on disk now. Blocks."""
        results: list[tuple[str, object]] = []

        def change(old: bytes | None) -> bytes:
            text, data = self._edited(self._decode(old or b""), edit)
            results.append((text, data))
            mark = _mark_of(old or b"")
            return mark + text.encode(_BYTE_ORDER_MARKS[mark])

        try:
            update_file(self.path, change)
            self._remember(*results[-1])  # not under the lock: on macOS the folders are one
        finally:
            self.load()

    def _edited(self, text: str, edit: Edit[T]) -> tuple[str, object]:
        from vaulterm.config.yaml.patch import patch
        from vaulterm.config.yaml.tree import YamlError

        root, checked = self._parse(text)
        # Through JSON rather than deepcopy, so that aliases no longer share their values.
        wanted = json.loads(json.dumps(root.data)) or {"version": FILE_VERSION}
        renamed = edit(wanted, checked) or {}
        self._check(wanted)
        try:
            return patch(text, root, wanted, renamed)
        except YamlError as error:
            cause = "other entries use its anchor." if "anchor" in str(error) else error
            raise ConfigError(f"Make this change in {self.path} by hand: {cause}") from None

    def _decode(self, content: bytes) -> str:
        mark = _mark_of(content)
        try:
            return content[len(mark) :].decode(_BYTE_ORDER_MARKS[mark])
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, len(mark) + error.start) + 1
            problem = "this is not UTF-8. Save the file as UTF-8."
            raise ConfigError(f"{self.path}, line {line}: {problem}") from None

    def _read(self, text: str) -> T:
        if not text:
            return self._check(None)
        with contextlib.suppress(ConfigError, ValueError, TypeError):
            version, cached_text, data = json.loads(read_file(self._cache) or b"")
            if (version, cached_text) == (__version__, text):
                return self._check(data)
        root, checked = self._parse(text)
        self._remember(text, root.data)
        return checked

    def _parse(self, text: str) -> tuple[Any, T]:
        from vaulterm.config.yaml.tree import YamlError, parse, position_of

        try:
            root = parse(text)
            return root, self._check(root.data)
        except YamlError as error:
            position, problem = error.position, str(error)
        except BadValue as error:
            position, problem = position_of(root, error.path), str(error)
        raise ConfigError(f"{self.path}, line {_line_number(text, position)}: {problem}")

    def _remember(self, text: str, data: object) -> None:
        with contextlib.suppress(ConfigError):
            write_atomically(self._cache, json.dumps([__version__, text, data]))
