"""Passwords and codes. sshd checks them only for a real account, so most use a scripted server."""

import asyncio
import contextlib

import pytest

from tests.support import linking
from tests.support.accounts import throwaway_account
from tests.support.linking import new_client
from tests.support.prompter import MemorySecrets
from tests.support.proxy import FaultyProxy
from tests.support.sshd import builtin_only
from tests.support.waiting import until
from vaulterm.config.models import Host, SshOptions
from vaulterm.transport.ssh.adapter import asyncssh
from vaulterm.transport.ssh.auth import credentials
from vaulterm.transport.ssh.auth.credentials import PASSWORD_PROMPT, password_key
from vaulterm.transport.ssh.prompts import SecretAnswer

pytestmark = builtin_only
client, start_sshd = linking.client, linking.start_sshd

PAM = {"UsePAM": "yes", "KbdInteractiveAuthentication": "yes"}


class Gate:
    """Wants the password, or with `questions` an answer to each; judges only after the last."""

    def __init__(self):
        self.password = "right"
        self.questions = {}
        self.hangs_up = False
        self.received = []
        self.connections = []
        self.host = None

    def drop(self):
        for connection in self.connections:
            connection.abort()


class GateServer(asyncssh.SSHServer):
    def __init__(self, gate):
        self.gate = gate

    def connection_made(self, conn):
        self.gate.connections.append(conn)

    def password_auth_supported(self):
        return not self.gate.questions

    def kbdint_auth_supported(self):
        return bool(self.gate.questions)

    def validate_password(self, username, password):
        self.gate.received.append(password)
        if self.gate.hangs_up and password != self.gate.password:
            self.gate.drop()
        return password == self.gate.password

    def get_kbdint_challenge(self, *_):
        self.answers = []
        return self.validate_kbdint_response("", [])

    def validate_kbdint_response(self, username, responses):
        self.answers += responses
        self.gate.received += responses
        remaining = list(self.gate.questions)[len(self.answers) :]
        if remaining:
            return "", "", "", [(remaining[0], False)]
        return self.answers == list(self.gate.questions.values())


@pytest.fixture
async def gate():
    gate, key = Gate(), asyncssh.generate_private_key("ssh-ed25519")
    async with asyncssh.listen(
        "127.0.0.1", 0, server_factory=lambda: GateServer(gate), server_host_keys=[key]
    ) as server:
        options = SshOptions(strict_host_key_checking="accept-new")
        gate.host = Host("web", "127.0.0.1", "me", server.get_port(), ssh=options)
        yield gate
        gate.drop()


async def connected(client, gate, *answers):
    client.prompter.answers += answers
    link = client.held(gate.host)
    await link.connection()
    return link


async def reconnect(link, drop):
    old = await link.connection()
    drop()
    await old.wait_closed()
    link.retry_now()
    await link.connection()


async def test_a_password_serves_reconnections_and_extra_connections(client, gate):
    link = await connected(client, gate, "right")
    await link.extra_connection()
    await reconnect(link, gate.drop)
    assert (client.prompts, client.secrets.stored) == (["Password for me@127.0.0.1:"], {})


async def test_only_a_password_that_worked_is_remembered(client, gate):
    client.prompter.answers = [SecretAnswer("wrong", True)] * 4
    assert "did not accept the password" in await client.failure(gate.host)
    assert (len(client.prompts), client.secrets.stored) == (3, {})
    await connected(client, gate, SecretAnswer("right", True))
    async with new_client(client.secrets) as later:
        await connected(later, gate)
        assert await later.links.credentials.forget(gate.host)
    assert client.secrets.stored == {}


async def test_without_a_keyring_it_says_so_and_logs_in(client, gate):
    client.secrets.works = False
    await connected(client, gate, SecretAnswer("right", True))
    assert "no keyring" in client.prompter.told[0]


class LockedSecrets(MemorySecrets):
    """Sits on every request until it is unlocked, as a Secret Service does."""

    def __init__(self):
        super().__init__()
        self.unlocked = asyncio.Event()

    async def get(self, key):
        await self.unlocked.wait()
        return await super().get(key)


@pytest.mark.parametrize("user", ["answers", "skips", "mistypes", "unlocks"])
async def test_a_locked_keyring_holds_nothing_up(gate, monkeypatch, user):
    monkeypatch.setattr(credentials, "KEYRING_WAIT_SECONDS", 0.01)
    secrets = LockedSecrets()
    secrets.stored[password_key(gate.host)] = "right"
    first = {"answers": [], "skips": [None], "mistypes": ["wrong"], "unlocks": ["unsent"]}[user]
    async with new_client(secrets) as client:
        client.prompter.ready.clear()
        login = asyncio.create_task(connected(client, gate, *first, "right"))
        await until(lambda: client.prompts)
        assert "Waiting for the keyring" in client.prompter.secret_questions[0].instructions
        (secrets.unlocked if user == "unlocks" else client.prompter.ready).set()
        await reconnect(await login, gate.drop)
        assert gate.received == ["wrong"] * (user == "mistypes") + ["right", "right"]
        assert len(client.prompts) == 1 + (user in ("skips", "mistypes"))
        secrets.unlocked.set()


async def test_a_stale_remembered_password_is_sent_once_and_dropped(client, gate):
    client.secrets.stored[password_key(gate.host)] = "stale"
    for _ in range(2):
        assert await client.failure(gate.host) == "The login to web was cancelled."
    assert (gate.received, client.secrets.stored) == (["stale"], {})
    assert "remembered password was not" in client.prompter.secret_questions[0].instructions


@pytest.mark.parametrize("hangs_up", [False, True])
async def test_a_changed_password_is_not_repeated_by_reconnection(client, gate, hangs_up):
    link = await connected(client, gate, SecretAnswer("right", True), "new")
    gate.password, gate.hangs_up = "new", hangs_up
    await reconnect(link, gate.drop)
    assert (gate.received, client.secrets.stored) == (["right", "right", "new"], {})


async def test_a_code_is_asked_afresh_and_never_stored(client, gate):
    gate.questions = {"Password: ": "right", "Verification code: ": "111"}
    link = await connected(client, gate, SecretAnswer("right", True), SecretAnswer("111", True))
    gate.questions["Verification code: "] = "222"
    client.prompter.answers = ["222"]
    await reconnect(link, gate.drop)
    assert gate.received == ["right", "111", "right", "222"]
    assert [q.can_remember for q in client.prompter.secret_questions] == [True, False, False]
    assert list(client.secrets.stored.values()) == ["right"]


async def test_a_mistyped_code_does_not_cost_the_remembered_password(client, gate):
    gate.questions = {"Password: ": "right", "Code: ": "111"}
    client.secrets.stored[password_key(gate.host)] = "right"
    await connected(client, gate, "999", "right", "111")
    assert list(client.secrets.stored.values()) == ["right"]


async def test_a_changed_expired_password_is_not_kept(client, gate):
    gate.questions = {"Password: ": "old", "Current password: ": "old", "New password: ": "new"}
    await connected(client, gate, SecretAnswer("old", True), "old", "new")
    assert client.secrets.stored == {}


async def test_endless_questions_are_cut_off(client, gate):
    gate.questions = {f"Question {number}?": "a" for number in range(100)}
    client.prompter.answers = ["a"] * 100
    assert await client.failure(gate.host) == "web asked too many questions."


async def test_a_server_that_stops_waiting_is_said(client, gate):
    client.prompter.ready.clear()
    failing = asyncio.create_task(client.failure(gate.host))
    await until(lambda: client.prompts)
    gate.drop()
    assert "stopped waiting for your answer" in await failing


@pytest.mark.parametrize(
    ("prompt", "is_password"),
    [
        ("Password:", True),
        ("(me@web) Password:", True),
        ("Password for me@web:", True),
        ("me@web's password:", True),
        ("One-time password (OATH) for `me':", False),
        ("Password + OTP:", False),
        ("New password:", False),
        ("Passcode or option (1-3):", False),
    ],
)
def test_only_the_account_password_is_recognised(prompt, is_password):
    assert bool(PASSWORD_PROMPT.fullmatch(prompt)) is is_password


@pytest.fixture(scope="module")
def account():
    with throwaway_account(password="s3cret-Phrase") as made:
        yield made


@pytest.mark.parametrize("options", [{"PasswordAuthentication": "yes"}, PAM], ids=["plain", "pam"])
async def test_openssh_takes_a_password(client, start_sshd, account, options):
    server = start_sshd(account=account, options=options)
    client.prompter.answers = ["wrong", account.password]
    with contextlib.closing(FaultyProxy(server.port)) as proxy:
        host = server.host(identity_files=(), port=proxy.port)
        assert await client.run(host, "id -un") == account.name
        await reconnect(client.held(host), proxy.cut)
    await until(lambda: server.logins() == 2)
    assert len(client.prompts) == 2


async def test_openssh_asks_a_second_factor_once_for_two_tabs(client, start_sshd, account):
    methods = {"AuthenticationMethods": "publickey,keyboard-interactive"}
    server = start_sshd(account=account, options=PAM | methods)
    client.prompter.answers = [account.password]
    assert await asyncio.gather(client.run(server.host()), client.run(server.host())) == ["in"] * 2
    await until(lambda: server.logins() == 1)
    assert len(client.prompts) == 1
