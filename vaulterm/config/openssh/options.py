"""ssh's options as the fields of a Host."""

import os
import re
from typing import Literal

from vaulterm.config.models import OUTDATED_SIGNATURES, SshOptions
from vaulterm.config.openssh.patterns import matches
from vaulterm.config.openssh.reader import Options
from vaulterm.config.paths import Paths
from vaulterm.system import environment
from vaulterm.system.account import local_account

_DEFAULT_KEYS = ("id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk")
_DEFAULT_FILES = {
    "identityfile": [f"~/.ssh/{name}" for name in _DEFAULT_KEYS],
    "userknownhostsfile": ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"],
    "globalknownhostsfile": ["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"],
}
_METHOD_SWITCHES = {
    "publickey": "pubkeyauthentication",
    "keyboard-interactive": "kbdinteractiveauthentication",
    "password": "passwordauthentication",
}
_STRICTNESS: dict[str, Literal["yes", "accept-new", "no"]] = {
    "yes": "yes",
    "accept-new": "accept-new",
    "no": "no",
}
_SYNONYMS = {"true": "yes", "false": "no", "off": "no"}
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
# `ssh -G` prints these with their tokens already replaced.
_EXPANDED_BY_SSH = ("remotecommand", "identityagent", "userknownhostsfile", "forwardagent")


class SshValues:
    def __init__(self, name: str, options: Options, paths: Paths, from_ssh: bool) -> None:
        self.options = options
        self._name = name
        self._paths = paths
        self._from_ssh = from_ssh
        self.address = options["hostname"][0]
        self.user = options["user"][0] if "user" in options else local_account()[0]
        self.port = self._number("port") or 22
        self.jump = self._first("proxyjump")

    @property
    def identity_files(self) -> tuple[str, ...]:
        return self._files("identityfile")

    @property
    def env(self) -> dict[str, str]:
        pairs = (entry.partition("=") for entry in self.options.get("setenv", ()))
        return {name: value for name, _, value in pairs}

    @property
    def forward_agent(self) -> bool:
        if self._word("forwardagent", "no") in ("yes", "no"):
            return self._word("forwardagent") == "yes"
        # It names a socket. Only the agent that logs in can be forwarded, and never a wrong one.
        login_agent = self._agent("identityagent") or environment.variables().get("SSH_AUTH_SOCK")
        return (
            self._agent("forwardagent") or environment.variables().get("SSH_AUTH_SOCK")
        ) == login_agent

    def ssh_options(self) -> SshOptions:
        return SshOptions(
            proxy_command=self._command("proxycommand"),
            identity_agent=self._agent("identityagent"),
            identities_only=self._word("identitiesonly") == "yes",
            certificate_files=self._files("certificatefile"),
            remote_command=self._command("remotecommand"),
            request_tty=self._word("requesttty", "auto"),
            strict_host_key_checking=_STRICTNESS.get(self._word("stricthostkeychecking"), "ask"),
            known_hosts_files=self._files("userknownhostsfile") or (os.devnull,),
            global_known_hosts_files=self._files("globalknownhostsfile"),
            host_key_alias=self._first("hostkeyalias"),
            hash_known_hosts=self._word("hashknownhosts") == "yes",
            preferred_authentications=self._authentications(),
            send_env=tuple(self.options.get("sendenv", ())),
            compression=self._word("compression") == "yes",
            connect_timeout=self._seconds("connecttimeout"),
            server_alive_interval=self._seconds("serveraliveinterval"),
            server_alive_count_max=self._number("serveralivecountmax") or 3,
            outdated_host_keys=self._outdated("hostkeyalgorithms"),
            outdated_user_keys=self._outdated("pubkeyacceptedalgorithms", "pubkeyacceptedkeytypes"),
            outdated_authorities=self._outdated("casignaturealgorithms"),
        )

    def _first(self, keyword: str) -> str | None:
        value = self.options.get(keyword, ["none"])[0]
        return None if value.lower() == "none" else value

    def _word(self, keyword: str, default: str = "") -> str:
        word = (self._first(keyword) or default).lower()
        return _SYNONYMS.get(word, word)

    def _number(self, keyword: str) -> int | None:
        word = self._word(keyword)
        return int(word) if word.isdecimal() and len(word) < 10 else None

    def _seconds(self, keyword: str) -> float | None:
        spans = re.findall(r"(\d{1,9})([smhdw]?)", self._word(keyword))
        return float(sum(int(count) * _SECONDS_IN[unit] for count, unit in spans)) or None

    def _authentications(self) -> tuple[str, ...]:
        preferred = self._word("preferredauthentications")
        refused = [m for m, switch in _METHOD_SWITCHES.items() if self._word(switch) == "no"]
        if not preferred and not refused:
            return ()
        methods = preferred.split(",") if preferred else _METHOD_SWITCHES
        return tuple(method for method in methods if method not in refused) or ("none",)

    def _outdated(self, keyword: str, former_keyword: str = "") -> tuple[str, ...]:
        listed = self._word(keyword) or self._word(former_keyword)
        patterns = [] if listed.startswith("-") else listed.lstrip("+^").split(",")
        return tuple(name for name in OUTDATED_SIGNATURES if matches(name, patterns))

    def _command(self, keyword: str) -> str | None:
        command = self._first(keyword)
        return command and self._expand(keyword, command)

    def _agent(self, keyword: str) -> str | None:
        value = self.options.get(keyword, ["SSH_AUTH_SOCK"])[0]
        if value in ("SSH_AUTH_SOCK", "$SSH_AUTH_SOCK"):
            return None
        if re.fullmatch(r"\$\w+", value):
            return environment.variables().get(value[1:]) or "none"
        return self._path(keyword, value)

    def _files(self, keyword: str) -> tuple[str, ...]:
        names = self.options.get(keyword) or _DEFAULT_FILES.get(keyword, [])
        return tuple(self._path(keyword, name) for name in names if name.lower() != "none")

    def _path(self, keyword: str, text: str) -> str:
        text = re.sub(
            r"\$\{(\w+)\}", lambda found: environment.variables().get(found[1], found[0]), text
        )
        return self._paths.expand_home(self._expand(keyword, text))

    def _expand(self, keyword: str, text: str) -> str:
        if "%" not in text or (self._from_ssh and keyword in _EXPANDED_BY_SSH):
            return text
        import hashlib

        computer = os.uname().nodename
        connection = f"{computer}{self.address}{self.port}{self.user}"
        tokens = {
            "%": "%",
            "C": hashlib.sha1(os.fsencode(connection), usedforsecurity=False).hexdigest(),
            "d": str(self._paths.home),
            "h": self.address,
            "i": str(os.getuid()),
            "j": self.jump or "",
            "k": self._first("hostkeyalias") or self._name,
            "L": computer.partition(".")[0],
            "l": computer,
            "n": self._name,
            "p": str(self.port),
            "r": self.user,
            "u": local_account()[0],
        }
        return re.sub("%(.)", lambda found: tokens.get(found[1], found[0]), text)
