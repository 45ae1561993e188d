import pytest

from tests.support import linking
from tests.support.openssh import SshConfig, script
from tests.support.programs import require
from tests.support.prompter import MemorySecrets, ScriptedPrompter
from tests.support.sshd import builtin_only, free_port
from tests.support.waiting import until
from vaulterm.transport.doctor.login import diagnose

start_sshd, sshd = linking.start_sshd, linking.sshd


async def examine(host):
    findings = [finding async for finding in diagnose(host, ScriptedPrompter(), MemorySecrets())]
    assert all((finding.fix is None) == (finding.outcome == "ok") for finding in findings)
    return {finding.step: finding for finding in findings}


def faults(findings):
    return {step: finding.outcome for step, finding in findings.items() if finding.outcome != "ok"}


@builtin_only
async def test_a_healthy_host_has_no_faults(sshd):
    require("tmux")
    findings = await examine(sshd.host(shell_integration=True, jump=(sshd.host(name="gate"),)))
    assert faults(findings) == {}
    steps = ["Host", "Jump host", "Login method", "Network", "SSH server", "Key exchange"]
    assert list(findings)[:8] == [*steps, "Host key", "Login"]
    assert f"{sshd.known_hosts_file} line 1" in findings["Host key"].detail
    assert str(sshd.key_file) in findings["Login"].detail
    await until(lambda: not sshd.processes())


async def test_each_missing_feature_has_its_fix(start_sshd):
    options = {"MaxSessions": 1, "AllowTcpForwarding": "no", "Subsystem": None}
    server = start_sshd(accept_env=False, shell="tcsh", options=options)
    findings = await examine(server.host(shell_integration=True, forward_agent=True))
    fixes = {
        "Second channel": "MaxSessions",
        "Pane marker": "AcceptEnv LC_*",
        "Shell integration": "chsh",
        "Agent forwarding": "ssh-agent",
        "Forwarding": "AllowTcpForwarding",
        "Remote forwarding": "AllowTcpForwarding",
        "SFTP": "Subsystem",
    }
    assert {step: fix for step, fix in fixes.items() if fix in (findings[step].fix or "")} == fixes
    assert findings["Processes"].outcome == "ok"


async def test_a_server_without_tmux_is_said(start_sshd, tmp_path):
    (tmp_path / "sh").symlink_to(require("sh"))
    (tmp_path / "tmux").symlink_to(require("false"))  # commands also search the usual folders
    findings = await examine(start_sshd(env={"PATH": tmp_path}).host())
    assert faults(findings) == {"Shell integration": "warn", "Kept sessions": "warn"}


async def test_a_forced_command_is_said(start_sshd):
    findings = await examine(start_sshd(options={"ForceCommand": "echo menu"}).host())
    assert "ForceCommand" in findings["Processes"].fix


@builtin_only
@pytest.mark.parametrize("step", ["Jump host", "Network", "Host key", "Login"])
async def test_it_stops_at_the_step_that_fails(sshd, step):
    overrides = {
        "Jump host": {"jump": (sshd.host(name="gate", port=free_port()),)},
        "Network": {"port": free_port()},
        "Host key": {"known_hosts_files": ()},
        "Login": {"identity_files": ()},
    }
    findings = await examine(sshd.host(**overrides[step]))
    assert (faults(findings), list(findings)[-1]) == ({step: "fail"}, step)


async def test_a_key_whose_question_from_openssh_is_cancelled_is_not_called_trusted(sshd):
    sshd.known_hosts_file.write_text("")
    assert faults(await examine(sshd.host(login="openssh"))) == {"Host key": "fail"}


@pytest.mark.parametrize("answers", [(), ("wrong",)], ids=["cancelled", "refused"])
async def test_no_step_passes_behind_a_proxy_command_s_question(sshd, tmp_path, answers):
    gateway = script(tmp_path / "gateway", "printf 'Code: ' >/dev/tty; read -r _ </dev/tty; exit 1")
    host = await SshConfig(sshd, f"ProxyCommand {gateway}").host()
    prompter = ScriptedPrompter(*answers)
    *passed, last = [each async for each in diagnose(host, prompter, MemorySecrets())]
    assert prompter.secret_questions and last.outcome == "fail"
    assert not {each.step for each in passed} & {"Network", "SSH server", "Host key"}
