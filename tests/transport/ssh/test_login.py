import asyncio
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support import linking
from tests.support.linking import new_client
from tests.support.programs import require
from tests.support.sshd import builtin_only, keygen, make_key, public_key
from tests.support.waiting import until, wait_for
from vaulterm.transport.ssh import handshake as login_client
from vaulterm.transport.ssh.prompts import SecretAnswer

pytestmark = builtin_only
client, start_sshd, sshd = linking.client, linking.start_sshd, linking.sshd


@pytest.fixture
def agent(monkeypatch):
    """A real ssh-agent, named in SSH_AUTH_SOCK. Call it with key files to add them."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "agent")
        command = [require("ssh-agent"), "-D", "-a", path]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            wait_for(path.exists)
            monkeypatch.setenv("SSH_AUTH_SOCK", str(path))
            yield lambda *keys: subprocess.run(["ssh-add", "-q", *keys], check=True)
            process.terminate()


@pytest.fixture
def wrong_keys(tmp_path):
    return [make_key(tmp_path / f"wrong{number}") for number in range(8)]


def encrypt(key, *options):
    keygen("-p", "-a", "1", "-P", "", "-N", "sesame", *options, "-f", key)


def with_keys(server, *keys, **overrides):
    return server.host(identity_files=tuple(map(str, keys)), identity_agent=None, **overrides)


@pytest.mark.parametrize("kind", ["rsa", "ecdsa", "ed25519"])
async def test_each_key_type_works_from_a_file_and_the_agent(client, sshd, agent, tmp_path, kind):
    key = make_key(tmp_path / "key", kind=kind, options=["-b", "2048"] * (kind == "rsa"))
    sshd.authorize(public_key(key))
    assert await client.run(with_keys(sshd, key, name="file")) == "in"
    agent(key)
    assert await client.run(with_keys(sshd, name="agent")) == "in"
    assert (
        await client.run(with_keys(sshd, f"{key}.pub", name="both", identities_only=True)) == "in"
    )


async def test_the_named_key_goes_before_eight_wrong_ones(client, sshd, agent, wrong_keys):
    agent(*wrong_keys)
    assert await client.run(with_keys(sshd, sshd.key_file)) == "in"
    assert "too many wrong keys" in await client.failure(with_keys(sshd, name="unnamed"))


async def test_the_agent_is_left_out_when_told(client, sshd, agent):
    agent(sshd.key_file)
    assert "accepts none" in await client.failure(with_keys(sshd, identities_only=True))
    assert "accepts none" in await client.failure(
        sshd.host(identity_files=(), identity_agent="none")
    )


async def test_unusable_files_and_a_dead_agent_are_skipped(client, sshd, tmp_path, monkeypatch):
    monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path / "gone"))
    (tmp_path / "junk").write_bytes(b"\x30\x82\xffjunk")
    files = (tmp_path / "missing", tmp_path / "junk", tmp_path, sshd.key_file)
    assert await client.run(with_keys(sshd, *files)) == "in"


async def test_a_refused_login_says_what_was_tried(client, sshd, tmp_path, wrong_keys):
    start = f"Login to web as {sshd.user} failed: "
    assert await client.failure(with_keys(sshd, wrong_keys[0])) == (
        f"{start}the server did not accept the key {wrong_keys[0]}."
    )
    assert "did not accept 3 keys" in await client.failure(with_keys(sshd, *wrong_keys[:3]))
    assert "typo was skipped: no such" in await client.failure(with_keys(sshd, tmp_path / "typo"))


async def test_no_passphrase_for_a_key_that_the_agent_holds(client, sshd, agent):
    agent(sshd.key_file)
    encrypt(sshd.key_file)
    assert await client.run(with_keys(sshd, sshd.key_file)) == "in"
    assert client.prompts == []


async def test_no_passphrase_for_a_key_that_the_server_does_not_want(client, sshd, tmp_path):
    other = make_key(tmp_path / "other", passphrase="sesame")
    Path(f"{other}.pub").unlink()
    assert await client.run(with_keys(sshd, other, sshd.key_file)) == "in"
    assert client.prompts == []


async def test_a_passphrase_is_asked_once_for_many_hosts_and_remembered(client, sshd):
    encrypt(sshd.key_file)
    client.prompter.answers = [SecretAnswer("wrong", True), SecretAnswer("sesame", True)]
    await asyncio.gather(*(client.run(sshd.host(name=name)) for name in "abc"))
    assert client.prompts == [f"Passphrase for {sshd.key_file}:"] * 2
    assert "wrong" in client.prompter.secret_questions[1].instructions
    assert list(client.secrets.stored.values()) == ["sesame"]
    async with new_client(client.secrets) as later:
        assert await later.run(sshd.host()) == "in"
        assert await later.links.credentials.forget(sshd.host())
        assert not await later.links.credentials.forget(sshd.host())
        assert "cancelled" in await later.failure(sshd.host(name="again"))


async def test_an_empty_passphrase_goes_on_to_the_next_key(client, sshd, tmp_path):
    locked = make_key(tmp_path / "locked", passphrase="sesame")
    sshd.authorize(public_key(locked))
    client.prompter.answers = [""]
    assert await client.run(with_keys(sshd, locked, sshd.key_file)) == "in"


async def test_an_old_encrypted_key_without_its_public_half_works(client, sshd, tmp_path):
    key = make_key(tmp_path / "old", kind="ecdsa")
    sshd.authorize(public_key(key))
    encrypt(key, "-m", "PEM")
    Path(f"{key}.pub").unlink()
    client.prompter.answers = ["wrong", "sesame"]
    assert await client.run(with_keys(sshd, key)) == "in"


async def test_time_at_a_prompt_is_not_a_time_out(client, sshd, monkeypatch):
    encrypt(sshd.key_file)
    client.prompter.answers = ["sesame"]
    client.prompter.ready.clear()
    running = asyncio.create_task(client.run(sshd.host()))
    await until(lambda: client.prompts)
    loop = asyncio.get_running_loop()
    clock = loop.time
    monkeypatch.setattr(loop, "time", lambda: clock() + 10 * login_client.LOGIN_TIMEOUT)
    for _ in range(5):
        await asyncio.sleep(0)
    client.prompter.ready.set()
    assert await running == "in"


@pytest.mark.parametrize("kind", ["ed25519", "rsa"])
@pytest.mark.parametrize("place", ["beside", "named", "agent"])
async def test_a_certificate_logs_in(client, start_sshd, agent, tmp_path, place, kind):
    authority = make_key(tmp_path / "ca")
    key = make_key(tmp_path / "key", kind=kind, options=["-b", "2048"] * (kind == "rsa"))
    server = start_sshd(options={"TrustedUserCAKeys": f"{authority}.pub"})
    keygen("-s", authority, "-I", "test", "-n", server.user, f"{key}.pub")
    if place == "agent":
        agent(key)
    if place != "beside":
        Path(f"{key}-cert.pub").rename(tmp_path / "moved")
    named = (str(tmp_path / "moved"),) * (place == "named")
    host = with_keys(server, key, certificate_files=named, identities_only=True)
    assert await client.run(host) == "in"


async def test_the_agent_is_forwarded_only_when_asked(client, sshd, agent, tmp_path):
    agent(sshd.key_file)
    assert await client.run(with_keys(sshd), 'echo "[$SSH_AUTH_SOCK]"') == "[]"
    forwarding = with_keys(sshd, name="forwarding", forward_agent=True)
    assert public_key(sshd.key_file) in await client.run(forwarding, "ssh-add -L")


@pytest.mark.parametrize("named", [False, True])
async def test_an_agent_key_limited_to_one_host_opens_that_one(client, start_sshd, agent, named):
    meant, other = start_sshd(), start_sshd()
    other.authorize(public_key(meant.key_file))
    agent("-H", meant.known_hosts_file, "-h", f"[127.0.0.1]:{meant.port}", meant.key_file)
    keys = [f"{meant.key_file}.pub"] * named
    assert await client.run(with_keys(meant, *keys)) == "in"
    assert "accepts none" in await client.failure(with_keys(other, *keys, name="other"))


async def test_nothing_is_taken_from_the_home_folder_unasked(client, sshd, home):
    folder = home / ".ssh"
    folder.mkdir()
    (folder / "config").write_text("Port broken # and unreadable\n")
    (folder / "ca-bundle.crt").write_text("-----BEGIN CERTIFICATE-----\nbroken")
    (folder / "id_ed25519").write_bytes(sshd.key_file.read_bytes())
    (folder / "known_hosts").write_text(sshd.known_hosts_line)
    assert "accepts none" in await client.failure(sshd.host(identity_files=()))
    assert "not accepted" in await client.failure(sshd.host(known_hosts_files=()))


async def test_a_banner_is_shown_once(client, start_sshd, tmp_path):
    (tmp_path / "banner").write_bytes(b"Authorised use only \xff\n")
    link = client.held(start_sshd(options={"Banner": tmp_path / "banner"}).host())
    await link.connection()
    await link.extra_connection()
    assert client.prompter.told == ["Authorised use only �"]
