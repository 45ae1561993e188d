import pytest

from tests.support import linking
from tests.support.linking import new_client
from tests.support.sshd import builtin_only, keygen, make_key, public_key

pytestmark = builtin_only
client, start_sshd, sshd = linking.client, linking.start_sshd, linking.sshd


def listed(server, key=None, marker=""):
    return (
        f"{marker} [127.0.0.1]:{server.port} {public_key(key or server.host_key_file)}\n".lstrip()
    )


@pytest.mark.parametrize("hashed", [False, True])
async def test_an_unknown_key_is_shown_then_saved_for_openssh_too(client, sshd, tmp_path, hashed):
    file = tmp_path / "new" / "known_hosts"
    host = sshd.host(known_hosts_files=(str(file),), hash_known_hosts=hashed)
    assert await client.failure(host) == "The host key of web was not accepted."
    assert not file.exists()
    assert sshd.logins() == 0
    client.prompter.trust = True
    await client.run(host)
    question = client.prompter.host_key_questions[-1]
    assert question.fingerprint == keygen("-lf", sshd.host_key_file).split()[1]
    assert public_key(sshd.host_key_file) in keygen("-F", question.where, "-f", file)
    assert ("127.0.0.1" not in file.read_text()) is hashed
    async with new_client() as later:
        assert await later.run(host) == "in"


@pytest.mark.parametrize("policy", ["yes", "ask", "accept-new", "no"])
@pytest.mark.parametrize("kind", ["ed25519", "ecdsa"])
async def test_a_changed_key_is_refused_with_its_place(client, sshd, tmp_path, policy, kind):
    text = "# comment\n\n" + listed(sshd, make_key(tmp_path / "old", kind=kind))
    sshd.known_hosts_file.write_text(text)
    client.prompter.trust = True
    failure = await client.failure(sshd.host(strict_host_key_checking=policy))
    assert "has changed" in failure
    assert f"{sshd.known_hosts_file} line 3" in failure
    assert (sshd.known_hosts_file.read_text(), sshd.logins()) == (text, 0)


async def test_a_revoked_key_is_refused_though_also_trusted(client, sshd):
    sshd.known_hosts_file.write_text(listed(sshd) + listed(sshd, marker="@revoked"))
    assert f"revoked by {sshd.known_hosts_file} line 2" in await client.failure(sshd.host())


async def test_strict_checking_decides_about_unknown_keys(client, sshd):
    sshd.known_hosts_file.write_text("other ssh-ed25519 no-final-newline")
    strict = sshd.host(strict_host_key_checking="yes")
    assert "StrictHostKeyChecking is yes" in await client.failure(strict)
    await client.run(sshd.host(strict_host_key_checking="accept-new"))
    assert sshd.known_hosts_file.read_text().splitlines()[1] == listed(sshd).strip()
    assert client.prompter.host_key_questions == []


async def test_a_hashed_file_with_broken_lines_counts(client, sshd):
    sshd.known_hosts_file.write_text(listed(sshd))
    keygen("-H", "-f", sshd.known_hosts_file)
    broken = f"junk\n|1|a|b c d\n@odd x y z\n[127.0.0.1]:{sshd.port} ssh-ed25519 AAAA\n".encode()
    sshd.known_hosts_file.write_bytes(broken + b"\xff\0\n" + sshd.known_hosts_file.read_bytes())
    assert await client.run(sshd.host()) == "in"


@pytest.mark.parametrize("kind", ["ecdsa", "rsa"])
async def test_the_known_key_type_is_preferred(client, sshd, tmp_path, kind):
    other = make_key(tmp_path / "other", kind=kind, options=["-b", "2048"] * (kind == "rsa"))
    sshd.options["HostKey"] = [sshd.host_key_file, other]
    sshd.restart()
    sshd.known_hosts_file.write_text(listed(sshd, other))
    assert await client.run(sshd.host()) == "in"


async def test_an_alias_a_global_file_and_a_portless_entry_count(client, sshd):
    key, file = public_key(sshd.host_key_file), sshd.known_hosts_file
    file.write_text(f"alias {key}\n")
    elsewhere = {"known_hosts_files": (), "global_known_hosts_files": (str(file),)}
    assert await client.run(sshd.host(host_key_alias="Alias", **elsewhere)) == "in"
    file.write_text(f"127.0.0.1 {key}\n")
    assert await client.run(sshd.host(name="portless")) == "in"


async def test_a_key_that_cannot_be_saved_is_asked_about_once(client, sshd):
    client.prompter.trust = True
    link = client.held(sshd.host(known_hosts_files=(str(sshd.key_file / "below-a-file"),)))
    await link.connection()
    await link.extra_connection()
    assert len(client.prompter.host_key_questions) == 1
    assert "could not be saved" in client.prompter.told[0]


@pytest.mark.parametrize(
    ("signing", "revoked", "outcome"),
    [
        (["-n", "127.0.0.1"], None, "in"),
        (["-n", "elsewhere"], None, "not accepted"),
        ([], None, "not accepted"),
        (["-n", "127.0.0.1", "-V", "20200101:20200102"], None, "not accepted"),
        (["-n", "127.0.0.1"], "authority", "revoked"),
        (["-n", "127.0.0.1"], "key", "revoked"),
    ],
)
async def test_host_certificates(client, sshd, tmp_path, signing, revoked, outcome):
    keys = {"authority": make_key(tmp_path / "ca"), "key": sshd.host_key_file}
    keygen("-s", keys["authority"], "-h", "-I", "test", *signing, f"{sshd.host_key_file}.pub")
    sshd.options["HostCertificate"] = f"{sshd.host_key_file}-cert.pub"
    sshd.restart()
    sshd.known_hosts_file.write_text(
        listed(sshd, keys["authority"], "@cert-authority")
        + (f"@revoked * {public_key(keys[revoked])}\n" if revoked else "")
    )
    assert outcome in await (client.run if outcome == "in" else client.failure)(sshd.host())


async def test_a_key_accepted_just_now_lasts_through_new_key_exchanges(client, start_sshd):
    server = start_sshd(options={"RekeyLimit": "256K", "LogLevel": "DEBUG1"})
    client.prompter.trust = True
    host = server.host(known_hosts_files=("/dev/null",))
    assert len(await client.run(host, "head -c 1000000 /dev/zero")) == 1_000_000
    assert server.log().count("SSH2_MSG_NEWKEYS received") > 3
    assert (server.logins(), len(client.prompter.host_key_questions)) == (1, 1)
