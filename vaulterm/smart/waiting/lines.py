"""The shape of the line at the cursor, or of the one above it."""

from collections.abc import Sequence

from vaulterm.base.patterns import regex
from vaulterm.base.secret_labels import is_password_prompt
from vaulterm.base.text import clean
from vaulterm.smart.events import ScreenSeen
from vaulterm.smart.programs.rules import PromptRule, matches
from vaulterm.smart.status import Choice
from vaulterm.smart.waiting.answers import inline_choices, numbered_choices
from vaulterm.smart.waiting.shapes import MAX_PROMPT, PromptForm, PromptShape, context_of

_STOP_ROWS = 30  # searched above a debugger's prompt for the place where the program stopped
_INDENT = 6  # at most, of an answer that has a line of its own
_BLANK_ROWS = 3  # at most, between a prompt and a cursor below it

_DEFAULT = r"(?: ?[\[(][^\[\]()]{0,80}[\])])?"
_QUESTION = regex(rf"[?？؟]{_DEFAULT}[ :›»>]*$|[\])] ?:$|: [\[(][^\[\]()]{{0,80}}[\])]$")
_FIELD = regex(
    rf"\w.*[:：=›»]{_DEFAULT}$|\w \[[^\[\]]{{1,80}}\]$|[a-z] [a-zA-Z]\w* ?[-=]?>+$"
    r"|^[A-Z][a-z]+ [-=]?>+$"
)
_INSTRUCTION = regex(
    r"(?i)^\W*(?:please|enter|type|choose|select|pick|paste|provide|confirm)\b"
    r"(?!.*\b(?:help|to (?:quit|exit|stop|re-?\w+|show)))|\b(?:user ?name|login)\b.*:$"
    r"|\bplease\W*$"
)
_WAIT = regex(r"(?i)\b(?:wait|be patient|stand by|hold on|please (?:note|see|report|do not))\b")
_HINT = regex(
    r"(?i)\b(?:press|hit|type|use|ctrl|control)\b.{0,30}\b(?:to (?:stop|quit|exit|end|abort|cancel"
    r"|interrupt|shut|terminate|re-?\w+|show)|help)|\b(?:watching|listening|serving|waiting for)\b"
)
_PROGRESS = regex(
    r"(?i)^\W*(?:\w{3,}ing|status|progress|results?|total|elapsed|step|test|done|output|errors?"
    r"|time|eta|speed|epoch|info|note|debug)\b|[0-9]\S* ?[:=]$|\w{3,}ing ?:$"
)
_BANNER = regex(
    r"(?i)[0-9]\.[0-9]|[$#%>❯] |^\S+: |\b(?:help|quit|exit|copyright|warranty|welcome|version|shell"
    r"|console|repl|interactive|connect\w+|commands?)\b"
)
_SENTENCE_WITH_SIGN = regex(r"[A-Z][a-z]+(?: [A-Za-z]+)+ [$#%]")  # no prompt, despite its end
_ANY_KEY = regex(
    r"(?i)\b(?:press|hit) (?:any key|\W?(?:enter|return)\W?)(?: key)?"
    r"(?:[ .…:]*$| to (?:continue|proceed|begin|confirm|accept|keep|install|open)| when )"
)
_REPL = regex(
    r"(?:[$#❯λ]|(?<![0-9])%)$|^(?:\S+(?: \S+)? ?)?>+$|^(?:>>>|\.\.\.:?|➜|In \[[0-9]+\]:)(?: |$)"
    r"|^(?:\(\w[\w:+ -]{0,20}\)|[-:*+=|\]]{1,3}|\?-|\(%i[0-9]+\)|\W*More\W*(?:[0-9]+%\W*)?)$"
)


def line_shape(screen: ScreenSeen, rules: Sequence[PromptRule]) -> PromptShape:
    row = screen.cursor_row
    if not 0 <= row < len(screen.lines):
        return PromptShape(PromptForm.TEXT)
    line, column = screen.lines[row], screen.cursor_index
    before = before_cursor(screen)
    if before.strip():
        # A line editor may show a suggestion, or a shell its clock, beyond the cursor.
        beyond = line[column:].partition("│")[0].strip()
        shape = _shape_of_text(
            clean(before, MAX_PROMPT), screen.lines[:row], before.endswith(" "), rules
        )
        form = PromptForm.TEXT if beyond and shape.form != PromptForm.REPL else shape.form
        return shape._replace(form=form, last=not any(screen.lines[row + 1 :]))
    if line.strip() and "│" not in line:
        return PromptShape(PromptForm.TEXT, clean(line), context_of(screen.lines[:row]), below=True)
    above = [index for index in range(row) if screen.lines[index].strip()]
    if not above:
        return PromptShape(PromptForm.TEXT, below=True)
    text = clean(screen.lines[above[-1]][-MAX_PROMPT:], MAX_PROMPT)
    shape = _shape_of_text(text, screen.lines[: above[-1]], spaced=False, rules=rules)
    if shape.form is PromptForm.TEXT and row == above[-1] + 1 and 0 < column <= _INDENT:
        return shape._replace(form=PromptForm.OPEN)  # the answer has a line of its own
    if shape.form in (PromptForm.REPL, PromptForm.DEBUGGER) or row - above[-1] > _BLANK_ROWS:
        shape = shape._replace(form=PromptForm.TEXT)  # a REPL would show its prompt again
    if shape.form is PromptForm.TEXT and any(map(_HINT.search, shape.context)):
        shape = shape._replace(form=PromptForm.HINT)
    if choices := numbered_choices(screen.lines[: above[-1] + 1]):
        shape = shape._replace(choices=choices)
    return shape._replace(below=True)


def is_instruction(text: str) -> bool:
    """Whether the text tells the user to enter or choose something."""
    at_work = text.endswith(("...", "…")) or _WAIT.search(text)
    return not at_work and bool(_INSTRUCTION.search(text))


def before_cursor(screen: ScreenSeen) -> str:
    """The text before the cursor. In a split tmux window, only that of the cursor's pane."""
    if not 0 <= screen.cursor_row < len(screen.lines):
        return ""
    line, column = screen.lines[screen.cursor_row], screen.cursor_index
    return line[:column].ljust(min(column, len(line) + 1)).rpartition("│")[2][-MAX_PROMPT:]


def _shape_of_text(
    text: str, above: Sequence[str], spaced: bool, rules: Sequence[PromptRule]
) -> PromptShape:
    context, listed = context_of(above), numbered_choices(above)
    password = is_password_prompt(text)
    if choices := inline_choices(text, rules):
        return PromptShape(PromptForm.OPTIONS, text, context, choices)
    if _ANY_KEY.search(text):
        return PromptShape(PromptForm.OPTIONS, text, context, listed)
    if _SENTENCE_WITH_SIGN.fullmatch(text):
        return PromptShape(PromptForm.OPEN, text, context)
    if text in ("$", "#", "%") and not spaced:
        return PromptShape(PromptForm.TEXT, text, context)
    if password or (_QUESTION.search(text) and not _REPL.search(text)):
        text = text.rstrip("*• ") if password else text
        return PromptShape(PromptForm.QUESTION, text, context, listed, password=password)
    if _REPL.search(text) and not _FIELD.search(text.partition("In [")[0]):
        if _is_debugger(text, above, rules):
            return PromptShape(PromptForm.DEBUGGER, text, context)
        asked = _shape_under_question(text, context, listed)
        return asked or PromptShape(PromptForm.REPL, text, context)
    if is_instruction(text):
        return PromptShape(PromptForm.QUESTION, text, context, listed)
    progress = bool(_PROGRESS.search(text))
    if _FIELD.search(text):
        form = PromptForm.QUESTION if listed else PromptForm.FIELD
        return PromptShape(form, text, context, listed, progress=progress and not listed)
    if _HINT.search(text):
        return PromptShape(PromptForm.HINT, text, context)
    unfinished = spaced and (text[-1:].isalpha() or text.endswith((")", "]", "'", '"')))
    form = PromptForm.OPEN if unfinished else PromptForm.TEXT
    return PromptShape(form, text, context, progress=progress)


def _shape_under_question(
    prompt: str, context: tuple[str, ...], listed: tuple[Choice, ...]
) -> PromptShape | None:
    """The shape of a prompt like a REPL's, if a question or a list is just above it."""
    if not (context and prompt.endswith(">")) or prompt.endswith(">>>"):
        return None
    line = context[-1]
    if line.endswith(("?", "？", ":")) or is_instruction(line):
        return PromptShape(PromptForm.OPEN, f"{line} {prompt}", context, listed)
    if listed:
        return PromptShape(PromptForm.FIELD, prompt, context, listed)
    if prompt in (">", ">>", "->") and " " in line and not any(map(_BANNER.search, context[-2:])):
        return PromptShape(PromptForm.OPEN, f"{line} {prompt}", context)
    return None


def _is_debugger(prompt: str, above: Sequence[str], rules: Sequence[PromptRule]) -> bool:
    """The prompt is a debugger's own, or a program has stopped since it was last shown."""
    if any(matches(rule.debugger, prompt) for rule in rules):
        return True
    for row in reversed(above[-_STOP_ROWS:]):
        if row.startswith(prompt) or prompt.endswith(("$", "#", "%")):
            break
        if any(matches(rule.stopped, row[:MAX_PROMPT]) for rule in rules):
            return True
    return False
