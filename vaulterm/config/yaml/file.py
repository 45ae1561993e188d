"""A checked YAML file that people edit too: read from a cache, and changed in place.

The YAML parser is slow to import and to run, so the data of the last good text is kept in the
state folder, and a launch that finds the same text needs no parser.
"""

import contextlib
import json
import re
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

from vaulterm import __version__
from vaulterm.config.files import file_stamp, read_file, update_file, write_atomically
from vaulterm.config.models import ConfigError
from vaulterm.config.values import FILE_VERSION, BadValue, KeyPath

if TYPE_CHECKING:
    from vaulterm.config.yaml.tree import YamlNode

T = TypeVar("T")
KeyRenames: TypeAlias = dict[KeyPath, str]
# Changes the file's data in place, given its checked content. Returns the keys that it renamed.
DataEdit: TypeAlias = Callable[[dict[str, Any], T], KeyRenames | None]
# Given the path of a bad value, the part of the file to do without. None if the file is unusable.
PartToSkip: TypeAlias = Callable[[KeyPath], KeyPath | None]

MAX_MISTAKES = 100


def section(data: dict[str, Any], key: str) -> dict[str, Any]:
    """The mapping under a key, created if need be."""
    if data.get(key) is None:
        data[key] = {}
    found: dict[str, Any] = data[key]
    return found


def _leave_out(data: Any, path: KeyPath) -> None:
    """Remove an entry. A list item becomes None, so that the later ones keep their numbers."""
    step, *rest = path
    if rest and isinstance(data[step], dict | list):
        _leave_out(data[step], tuple(rest))
    elif isinstance(data, list):
        data[int(step)] = None
    else:
        del data[step]


class YamlFile(Generic[T]):
    """Holds a file's last good content, and the error of its latest reading."""

    def __init__(
        self,
        path: Path,
        state_dir: Path,
        check: Callable[[object], T],
        part_to_skip: PartToSkip = lambda _: None,
    ) -> None:
        self.path = path
        self.current = check(None)
        self.error: ConfigError | None = None
        self.mistakes: list[str] = []  # about the entries that `current` leaves out
        self._text: str | None = None  # of `current`, once the file has loaded
        self._part_to_skip = part_to_skip
        self._check = check
        self._cache = state_dir / f"{path.name}.cache"
        self._stamp: object = None
        self._loading = threading.Lock()

    @property
    def was_never_readable(self) -> bool:
        return self.error is not None and self._text is None

    def changed_on_disk(self) -> bool:
        return file_stamp(self.path) != self._stamp

    def load(self) -> None:
        """Read the file. Never raises: a broken one sets `error` and leaves `current` as it is."""
        with self._loading:
            stamp = file_stamp(self.path)
            try:
                text = self._decode(read_file(self.path) or b"")
                self.current, self.mistakes = self._read(text)
                self._text = text
                self.error = None
            except ConfigError as error:
                self.error = error
            self._stamp = stamp  # last, so that no other thread trusts the old content

    def locate(self, mistakes: Sequence[BadValue]) -> list[str]:
        """Messages with the file and the line, for mistakes found later in `current`. Blocks."""
        text = self._text or ""
        root = self._parse(text)
        return [self._error_at(text, root.position_of(error.path), error) for error in mistakes]

    def update(self, edit: DataEdit[T]) -> None:
        """Apply an edit to the file as it is on disk now. Blocks."""
        text = data = None

        def change(old: bytes | None) -> bytes:
            nonlocal text, data
            text, data = self._apply_edit(self._decode(old or b""), edit)
            return text.encode(json.detect_encoding(old or b""))

        try:
            update_file(self.path, change)
            self._write_cache(text, data)  # not under the lock: on macOS the folders are one
        finally:
            self.load()

    def _apply_edit(self, text: str, edit: DataEdit[T]) -> tuple[str, object]:
        from vaulterm.config.yaml.patch import patch_yaml
        from vaulterm.config.yaml.tree import YamlError

        root = self._parse(text)
        checked, _ = self._check_tree(text, root)
        # Through JSON rather than deepcopy, so that aliases no longer share their values.
        wanted = json.loads(json.dumps(root.data)) or {"version": FILE_VERSION}
        renamed = edit(wanted, checked) or {}
        self._check_skipping(wanted)
        try:
            return patch_yaml(text, root, wanted, renamed)
        except YamlError as error:
            cause = "other entries use its anchor." if "anchor" in str(error) else error
            raise ConfigError(f"Make this change in {self.path} by hand: {cause}") from None

    def _decode(self, content: bytes) -> str:
        try:
            return content.decode(json.detect_encoding(content))  # YAML has JSON's encodings
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            problem = "this is not UTF-8. Save the file as UTF-8."
            raise ConfigError(f"{self.path}, line {line}: {problem}") from None

    def _read(self, text: str) -> tuple[T, list[str]]:
        if not text:
            return self._check(None), []
        with contextlib.suppress(ConfigError, ValueError, TypeError):
            version, cached_text, data = json.loads(read_file(self._cache) or b"")
            if (version, cached_text) == (__version__, text):
                return self._check(data), []
        root = self._parse(text)
        result = self._check_tree(text, root)
        self._write_cache(text, root.data)
        return result

    def _parse(self, text: str) -> "YamlNode":
        from vaulterm.config.yaml.tree import YamlError, parse_yaml

        try:
            return parse_yaml(text)
        except YamlError as error:
            raise ConfigError(self._error_at(text, error.position, error)) from None

    def _check_tree(self, text: str, root: "YamlNode") -> tuple[T, list[str]]:
        try:
            checked, errors = self._check_skipping(root.data)
        except BadValue as error:
            raise ConfigError(self._error_at(text, root.position_of(error.path), error)) from None
        return checked, [self._error_at(text, root.position_of(bad.path), bad) for bad in errors]

    def _check_skipping(self, data: object) -> tuple[T, list[BadValue]]:
        """Check the data, leaving out each bad part that may be skipped. Gives their errors too."""
        mistakes: list[BadValue] = []
        while True:
            try:
                return self._check(data), mistakes
            except BadValue as error:
                if not (part := self._part_to_skip(error.path)) or len(mistakes) >= MAX_MISTAKES:
                    raise
                if not mistakes:
                    data = json.loads(json.dumps(data))  # the caller's stays whole
                mistakes.append(error)
                _leave_out(data, part)

    def _error_at(self, text: str, position: int, error: Exception) -> str:
        line = len(re.findall(r"\r\n?|\n", text[:position])) + 1
        return f"{self.path}, line {line}: {error}"

    def _write_cache(self, text: str | None, data: object) -> None:
        with contextlib.suppress(ConfigError):
            write_atomically(self._cache, json.dumps([__version__, text, data]))
