"""ssh's options as the fields of a Host."""

import os
import re
from collections.abc import Collection
from functools import cached_property
from typing import Literal

from msgspec.structs import replace

from vaulterm.config.hosts.schema import parse_tunnel
from vaulterm.config.models import (
    AgentKeyConstraints,
    Algorithms,
    OptionReview,
    SshOptions,
    TunnelSpec,
)
from vaulterm.config.openssh.query import PATHS_EXPANDED_BY_SSH
from vaulterm.config.openssh.reader import OptionValues, matches
from vaulterm.config.openssh.support import review_options
from vaulterm.config.paths import Paths
from vaulterm.config.values import BadValue
from vaulterm.system import environment
from vaulterm.system.environment import is_mac, local_account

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
_STRICTNESS: dict[str, Literal["yes", "ask", "accept-new", "no"]] = {
    "yes": "yes",
    "accept-new": "accept-new",
    "no": "no",
}
_SYNONYMS = {"true": "yes", "false": "no", "off": "no"}
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
# `ssh -G` prints these with their tokens already replaced.
_EXPANDED_BY_SSH = ("remotecommand", *PATHS_EXPANDED_BY_SSH)
_ALGORITHM_KEYWORDS = {
    "key_exchanges": ("kexalgorithms",),
    "ciphers": ("ciphers",),
    "macs": ("macs",),
    "host_keys": ("hostkeyalgorithms",),
    "user_keys": ("pubkeyacceptedalgorithms", "pubkeyacceptedkeytypes"),
    "authorities": ("casignaturealgorithms",),
}
# Signatures that are off by default, and yet matched by a pattern such as `ssh-*`.
_OUTDATED_SIGNATURES = ("ssh-rsa", "ssh-rsa-cert-v01@openssh.com", "ssh-dss")
_QUICKEST_CIPHERS = ("aes128-gcm@openssh.com", "aes256-gcm@openssh.com")
_UNSUPPORTED_FORWARD = "a forward that is SOCKS on the server, to port 0 or a relative path"


def _parse_duration(text: str) -> int:
    spans = re.findall(r"(\d{1,9})([smhdw]?)", text)
    return sum(int(count) * _SECONDS_IN[unit] for count, unit in spans)


class SshValues:
    """One host's options, read as ssh means them.

    `changed` is given when `ssh -G` printed them, and names those that are not its defaults.
    """

    def __init__(
        self, name: str, options: OptionValues, paths: Paths, changed: Collection[str] | None = None
    ) -> None:
        self.options = options
        self._name = name
        self._paths = paths
        self.from_ssh = changed is not None
        self._changed = options if changed is None else changed
        self.address = options["hostname"][0]
        self.user = options["user"][0] if "user" in options else local_account()[0]
        self.port = self._number("port") or 22
        self.forward_agent = self._word("forwardagent", "no") != "no"
        self.jump = self._command("proxyjump")
        pairs = (entry.partition("=") for entry in options.get("setenv", ()))
        self.env = {variable: value for variable, _, value in pairs}

    @property
    def identity_files(self) -> tuple[str, ...]:
        return self._files("identityfile")

    @cached_property
    def forwards(self) -> list[TunnelSpec | None]:
        """The forwards as tunnels, with None for each that only ssh can run."""
        local = self.options.get("localforward", ())
        return [
            self._parse_forward(kind, text)
            for kind in ("local", "remote", "dynamic")
            for text in self.options.get(f"{kind}forward", ())
            # `ssh -G` prints a forward to a Unix socket a second time, as a dynamic one.
            if kind != "dynamic" or not any(line.startswith(f"{text} ") for line in local)
        ]

    def _parse_forward(self, kind: str, text: str) -> TunnelSpec | None:
        # Paths are printed unquoted and may hold spaces, so cut before the last word or path.
        listen, *to = re.split(r" (?=/|\S+$)", re.sub(r"\[([^\]:]*)\]", r"\1", text), maxsplit=1)
        fields = {"name": f"{kind.title()}Forward {listen}", "type": kind, "to": "".join(to)}
        if not listen.startswith("/"):
            bind, colon, listen = listen.rpartition(":")
            is_gateway = kind != "remote" and self._is_on("gatewayports")
            if bind != "localhost" and (colon or is_gateway):
                fields["bind"] = bind or "*"
        try:
            spec = parse_tunnel(fields | {"listen": listen})
        except BadValue:
            return None
        return replace(spec, autostart=True, from_ssh_config=True)

    def ssh_options(self, exact: bool) -> SshOptions:
        """Build SshOptions. Unless `exact`, the config has lines that only ssh can judge."""
        named_agent = self._word("forwardagent", "no") not in ("yes", "no")
        control_path = self._first_value("controlpath")
        methods = self._word("preferredauthentications", "gssapi-with-mic").split(",")
        mask = self._word("streamlocalbindmask")
        known_hosts = self._files("userknownhostsfile")
        strictness = _STRICTNESS.get(self._word("stricthostkeychecking"), "ask")
        return SshOptions(
            proxy_command=self._command("proxycommand"),
            identity_agent=self._agent_socket("identityagent"),
            identities_only=self._is_on("identitiesonly"),
            certificate_files=self._files("certificatefile"),
            remote_command=self._command("remotecommand"),
            request_tty=self._word("requesttty", "auto"),
            no_session=self.options.get("sessiontype", [""])[0].lower() == "none",
            # With `UserKnownHostsFile none`, ssh accepts no new key.
            strict_host_key_checking=strictness if known_hosts else "yes",
            known_hosts_files=known_hosts or (os.devnull,),
            global_known_hosts_files=self._files("globalknownhostsfile"),
            host_key_alias=self._first_value("hostkeyalias"),
            hash_known_hosts=self._is_on("hashknownhosts"),
            preferred_authentications=self._authentications(),
            send_env=tuple(self.options.get("sendenv", ())),
            compression=self._word("compression", "no") != "no",  # 10.5 prints -C as UNKNOWN
            connect_timeout=_parse_duration(self._word("connecttimeout")) or None,
            server_alive_interval=_parse_duration(self._word("serveraliveinterval")) or None,
            server_alive_count_max=self._number("serveralivecountmax") or 3,
            tcp_keepalive=self._is_on("tcpkeepalive", True),
            address_family=self._word("addressfamily", "any"),
            algorithms=_read_algorithms(self.options),
            required_rsa_size=self._number("requiredrsasize") or 1024,
            update_host_keys=self._is_on(
                "updatehostkeys", "userknownhostsfile" not in self._changed
            ),
            batch_mode=self._is_on("batchmode"),
            password_prompts=self._password_prompts(),
            add_keys_to_agent=self._agent_key_constraints(),
            forwarded_agent=self._agent_socket("forwardagent") if named_agent else None,
            forward_x11=self._is_on("forwardx11"),
            socket_mode=0o777 & ~int(mask if re.fullmatch("[0-7]{1,4}", mask) else "177", 8),
            replace_sockets=self._is_on("streamlocalbindunlink"),
            kerberos=self._is_on("gssapiauthentication") and "gssapi-with-mic" in methods,
            keychain=self._is_on("usekeychain") and is_mac(),
            control_path=control_path and self._path("controlpath", control_path),
            local_command=self._local_command(),
            forwards_left_to_ssh=None in self.forwards or self._word("tunnel", "no") != "no",
            quiet=self._word("loglevel") in ("quiet", "silent", "fatal", "error"),
            review=self._review(exact),
        )

    def _review(self, exact: bool) -> OptionReview:
        x11 = self._is_on("forwardx11")
        display = environment.variables().get("DISPLAY", "")
        needs_openssh = {
            "LocalCommand": self._local_command(),
            # Only xauth can make the cookie that limits a program.
            "ForwardX11Trusted no": x11 and not self._is_on("forwardx11trusted"),
            # XQuartz starts, and writes its cookie, only when xauth asks for it.
            "ForwardX11 to a display that starts on demand": x11 and display.startswith("/"),
            "lines that only ssh can judge, such as Match exec": not (exact or self.from_ssh),
            _UNSUPPORTED_FORWARD: None in self.forwards,
        }
        changed = {keyword: " ".join(self.options[keyword]) for keyword in self._changed}
        if "userknownhostsfile" in changed and self._word("updatehostkeys") == "no":
            changed.pop("updatehostkeys", None)  # naming the file has made that the default
        reasons = [name for name, applies in needs_openssh.items() if applies]
        return review_options(changed, from_ssh=self.from_ssh, also_for_openssh=reasons)

    def _local_command(self) -> str | None:
        return self._first_value("localcommand") if self._is_on("permitlocalcommand") else None

    def _password_prompts(self) -> int:
        if self._is_on("batchmode"):
            return 0
        number = self._number("numberofpasswordprompts")
        return 3 if number is None else number

    def _agent_key_constraints(self) -> AgentKeyConstraints | None:
        words = " ".join(self.options.get("addkeystoagent", ["no"])).lower()
        if words.startswith(("no", "false", "ask")):
            return None
        return AgentKeyConstraints(words.startswith("confirm"), _parse_duration(words) or None)

    def _is_on(self, keyword: str, default: bool = False) -> bool:
        return self._word(keyword, "yes" if default else "no") == "yes"

    def _first_value(self, keyword: str) -> str | None:
        value = self.options.get(keyword, ["none"])[0]
        return None if value.lower() == "none" else value

    def _word(self, keyword: str, default: str = "") -> str:
        word = (self._first_value(keyword) or default).lower()
        return _SYNONYMS.get(word, word)

    def _number(self, keyword: str) -> int | None:
        word = self._word(keyword)
        return int(word) if word.isdecimal() and len(word) < 10 else None

    def _authentications(self) -> tuple[str, ...]:
        preferred = self._word("preferredauthentications")
        refused = [m for m, switch in _METHOD_SWITCHES.items() if self._word(switch) == "no"]
        if not self._password_prompts():
            refused += ["keyboard-interactive", "password"]
        if not preferred and not refused:
            return ()
        methods = preferred.split(",") if preferred else _METHOD_SWITCHES
        return tuple(method for method in methods if method not in refused) or ("none",)

    def _command(self, keyword: str) -> str | None:
        command = self._first_value(keyword)
        return command and self._expand_tokens(keyword, command)

    def _agent_socket(self, keyword: str) -> str | None:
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
        path = self._paths.expand_home(self._expand_tokens(keyword, text))
        return path if path == "none" else os.path.join(environment.folder(), path)

    def _expand_tokens(self, keyword: str, text: str) -> str:
        if "%" not in text or (self.from_ssh and keyword in _EXPANDED_BY_SSH):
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
            "j": self._first_value("proxyjump") or "",
            "k": self._first_value("hostkeyalias") or self._name,
            "L": computer.partition(".")[0],
            "l": computer,
            "n": self._name,
            "p": str(self.port),
            "r": self.user,
            "u": local_account()[0],
        }
        return re.sub("%(.)", lambda found: tokens.get(found[1], found[0]), text)


def _read_algorithms(options: OptionValues) -> Algorithms:
    """Read the algorithm lists. A file may edit the defaults with `+`, `-` or `^`."""
    defaults = Algorithms()
    lists = {}
    for kind, keywords in _ALGORITHM_KEYWORDS.items():
        if text := next((options[word][0] for word in keywords if word in options), None):
            lists[kind] = _edit_algorithms(getattr(defaults, kind), text)
    if set(ciphers := lists.get("ciphers", ())) >= set(defaults.ciphers):
        # The user has not narrowed the default ciphers, so put the cheapest first.
        lists["ciphers"] = tuple(dict.fromkeys((*_QUICKEST_CIPHERS, *ciphers)))
    return Algorithms(**lists)


def _edit_algorithms(defaults: tuple[str, ...], text: str) -> tuple[str, ...]:
    patterns = text.lstrip("+-^").split(",")
    if text.startswith("-"):
        return tuple(name for name in defaults if not matches(name, patterns))
    named = [
        name
        for pattern in patterns
        for name in ((*defaults, *_OUTDATED_SIGNATURES) if set(pattern) & set("*?") else [pattern])
        if matches(name, [pattern])
    ]
    before = defaults if text.startswith("+") else ()
    after = defaults if text.startswith("^") else ()
    return tuple(dict.fromkeys((*before, *named, *after)))
