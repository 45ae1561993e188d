import pytest
from hypothesis import given
from hypothesis import strategies as st

from vaulterm.config.hosts.schema import parse_tunnel
from vaulterm.config.hosts.targets import parse_target
from vaulterm.config.models import ConfigError, TunnelSpec


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("web", (None, "web", None)),
        (" me@10.0.0.5:2222 ", ("me", "10.0.0.5", 2222)),
        ("[::1]:2222", (None, "::1", 2222)),
        ("me@[::1]", ("me", "::1", None)),
        ("fe80::1%eth0", (None, "fe80::1%eth0", None)),
        ("me@corp.org@gate", ("me@corp.org", "gate", None)),
        ("CORP\\me@gate", ("CORP\\me", "gate", None)),
        ("ssh://me%40corp@gate:23/", ("me@corp", "gate", 23)),
        ("SSH://me;fingerprint=x@[::1]", ("me", "::1", None)),
    ],
)
def test_targets(text, target):
    assert parse_target(text) == target


@pytest.mark.parametrize(
    "text",
    [
        "",
        "me@",
        "@a",
        ":22",
        "a:",
        "a:0",
        "a:ssh",
        "a b",
        "[::1",
        "-a",
        "-l@a",
        "ssh://a/b",
        "a:b:c",
    ],
)
def test_bad_targets(text):
    with pytest.raises(ConfigError):
        parse_target(text)


def test_a_password_in_a_url_is_refused_and_not_repeated():
    with pytest.raises(ConfigError, match="password") as raised:
        parse_target("ssh://me:hunter2@gate")
    assert "hunter2" not in str(raised.value)


@given(st.text("a1:@[]%/-$`; \n\x1b"), st.sampled_from(["", "ssh://", "::1%"]))
def test_whatever_is_accepted_is_inert_in_a_shell(text, prefix):
    try:
        user, address, _port = parse_target(prefix + text)
    except ConfigError as error:
        assert str(error).isprintable()
    else:
        assert not set(address) & set("$`; \n\x1b[]") and not address.startswith("-")
        assert not set(user or "") & set("`;\n\x1b")


def test_a_tunnel_form_takes_typed_text():
    form = {
        "name": "",
        "type": "local",
        "listen": " 80",
        "to": "8080",
        "autostart": "On",
        "bind": "",
    }
    assert parse_tunnel(form) == TunnelSpec("Port 80", "local", 80, "localhost:8080", True)


@pytest.mark.parametrize(
    ("form", "key"),
    [
        ({"to": "a:1"}, "listen"),
        ({"listen": 1, "to": "a"}, "to"),
        ({"listen": 1, "type": "dynamic", "to": "a:1"}, "to"),
        ({"listen": 1, "type": "socks"}, "type"),
    ],
)
def test_a_bad_tunnel_names_its_field(form, key):
    with pytest.raises(ConfigError, match=f"^{key}: "):
        parse_tunnel(form)
