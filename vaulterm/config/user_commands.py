"""The entries under `commands` in settings.yaml."""

import re
import shlex
from typing import Literal, get_args

from msgspec import Struct

from vaulterm.config import values
from vaulterm.config.values import BadValue

CommandPlace = Literal["popup", "split", "tab", "background"]
USER_COMMAND_PREFIX = "user."


class UserCommand(Struct, frozen=True):
    run: str | tuple[str, ...] = ()  # a line for the shell, or a program and its arguments
    do: tuple[str, ...] = ()  # one of Vaulterm's commands and its arguments, in place of `run`
    place: CommandPlace = "popup"
    local: bool = False
    title: str = ""
    key: tuple[str, ...] = ()
    direct_key: tuple[str, ...] = ()


def _check_name(value: object) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,59}", name := values.name(value)):
        raise BadValue("a command's name is one word of up to 60 letters, digits and dashes.")
    return name


def _check_run(value: object) -> str | tuple[str, ...]:
    if isinstance(value, list):
        return tuple(values.list_of(values.text)(value))
    return values.text(value).strip()


def _check_do(value: object) -> tuple[str, ...]:
    given = _check_run(value)
    try:
        words = tuple(shlex.split(given) if isinstance(given, str) else given)
    except ValueError:
        raise BadValue("a quotation mark is not closed.") from None
    if words and words[0].startswith(USER_COMMAND_PREFIX):
        raise BadValue("expected one of Vaulterm's own commands, not one of yours.")
    return words


def user_commands(key_list: values.Validator) -> values.Validator:
    check_keys = values.record(
        {
            "run": _check_run,
            "do": _check_do,
            "in": values.one_of(*get_args(CommandPlace)),
            "local": values.switch,
            "title": values.name,
            "key": key_list,
            "direct_key": key_list,
        }
    )

    def check(value: object) -> UserCommand:
        given = check_keys({"run": value} if isinstance(value, str) else value)
        if bool(given.get("run")) == bool(given.get("do")):
            raise BadValue('expected either "run" with a line, or "do" with a Vaulterm command.')
        if given.get("do") and (extra := sorted(given.keys() & {"in", "local"})):
            raise BadValue('this goes with "run", not with "do".', extra[0])
        place: CommandPlace = given.pop("in", "popup")
        return UserCommand(place=place, **given)

    return values.named(check, _check_name)
