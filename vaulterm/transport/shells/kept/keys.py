"""Input as tmux commands. No byte of it is ever read as part of a command."""

import re
from collections.abc import Iterator

KEYS_PER_COMMAND = 256
# Long text goes through a paste buffer, many times faster than key by key. Control characters
# and broken UTF-8 do not, since tmux may rewrite them in a paste.
_TEXT = re.compile(r"([\t\n\r -~\xa0-\ud7ff\ue000-\U0010ffff]{64,16384})")
_NEEDS_OCTAL = re.compile(rb"[^A-Za-z0-9 .,:_/=()+-]")


def input_commands(pane: str, data: bytes) -> Iterator[str]:
    for index, part in enumerate(_TEXT.split(data.decode(errors="surrogateescape"))):
        raw = part.encode(errors="surrogateescape")
        if index % 2:
            text = _NEEDS_OCTAL.sub(lambda match: b"\\%03o" % match[0][0], raw).decode()
            yield f'set-buffer -b "in{pane}" -- "{text}"'
            yield f'paste-buffer -d -r -b "in{pane}" -t {pane}'
        else:
            for start in range(0, len(raw), KEYS_PER_COMMAND):
                yield f"send-keys -t {pane} -H {raw[start : start + KEYS_PER_COMMAND].hex(' ')}"
