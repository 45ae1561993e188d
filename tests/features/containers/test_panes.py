"""Panes in real containers. Only kubectl is a stand-in."""

import asyncio
import json

import pytest

from tests.features.ports.serving import fetch, until_probed
from tests.support.app import config_file, save_host
from tests.support.headless import at_prompt, text_of
from tests.support.proxy import FaultyProxy
from tests.support.sshd import free_port
from tests.support.waiting import until
from vaulterm.config.models import ConfigError
from vaulterm.features.hosts.commands import run_on_connected
from vaulterm.features.hosts.exec import run_on
from vaulterm.features.review.reports import diff_report
from vaulterm.transport.errors import MachineError
from vaulterm.transport.shells.kept.sessions import list_sessions
from vaulterm.workspace.commands.context import PERSON, Context, McpPermissions
from vaulterm.workspace.pane.records import pane_record

SERVE = (
    "echo inside >/tmp/index.html; echo http://127.0.0.1:{0}/; httpd -f -p 127.0.0.1:{0} -h /tmp"
)


async def enter(pane, line, shown):
    pane.write(f"{line}\r".encode())
    await until(lambda: shown in text_of(pane), lambda: text_of(pane))


async def run_program(pane, line, name):
    pane.write(f"{line}\r".encode())
    await until_probed(pane, lambda: (pane.status.program or "").startswith(name))


async def load_page(registry, pane, port):
    await until_probed(pane, lambda: [each.port for each in pane.status.addresses] == [port])
    return (await fetch(await registry.run("address.open", (str(port), pane.id)))).strip()


async def test_a_dev_container_through_docker_has_splits_pop_ups_and_reviews(podman, registry):
    choices = {"remoteUser": "dev", "workspaceFolder": "/home/dev/app"}
    label = f"devcontainer.metadata={json.dumps([choices])}"
    podman.start("box", "--label", label, "--env", "SHELL=/bin/bash", image="tools")
    podman("exec", "-u", "dev", "box", "sh", "-c", "git init -q ~/app; mkdir ~/app/sub")
    inside, workspace = podman.inside("box"), registry.workspace
    with podman.serve_docker():
        pane = workspace.find_pane(await registry.run("container.open", ("box",)))
        await until_probed(pane, lambda: pane.status.cwd == "/home/dev/app")
        record = pane_record(pane, workspace.tab_of(pane))
        assert (record["host"], record["container"], record["program"]) == (None, "box", "bash")
        await enter(pane, "cd sub; echo $(id -un)-$TERM | tee new", "dev-xterm-256color")
        pane.write(b"\x10")  # docker would hold Ctrl-P back until the next key
        await until(lambda: text_of(pane).rstrip().endswith("tee new"))
        pane.write(b"\x15")
        await until_probed(pane, lambda: pane.status.cwd == "/home/dev/app/sub")
        assert (await run_on(pane.machine, pane.host, ["pwd"], None)).stdout == "/home/dev/app\n"
        assert "sub/new" in json.dumps(await diff_report(pane, "uncommitted", None, brief=False))

        split = workspace.find_pane(await registry.run("split.right", ()))
        await run_program(split, "sleep 600", "sleep")
        assert (split.status.cwd, pane.status.program) == ("/home/dev/app/sub", "bash")
        assert inside().count("sh") == 1  # the probe

        popup = workspace.find_pane(await registry.run("pane.popup", ("pwd; exit 3", pane.id)))
        await until(lambda: popup.ended)
        assert popup.state.exit_code == 3 and "/home/dev/app/sub" in text_of(popup)

        for each in list(workspace.panes()):
            workspace.close_pane(each)
        await until(lambda: not inside(), inside)


async def test_a_lost_link_ends_a_plain_shell_and_not_a_kept_one(
    podman, sshd, registry, monkeypatch
):
    monkeypatch.setattr("vaulterm.transport.containers.exec.RESTART_SECONDS", 0)
    podman.start("box")
    inside = podman.inside("box")
    with FaultyProxy(sshd.port) as proxy:
        file = save_host(sshd, port=proxy.port, allow_mcp="none")
        saved = "{container: box, via: web, keep_session: true, startup: cd /tmp, env: {A: b}}"
        file.write_text(f"{file.read_text()}  api: {saved}\n")
        kept, plain = (
            await at_prompt(registry, "api"),
            await at_prompt(registry, "podman://box@web"),
        )
        assert {registry.app[McpPermissions].level(each.host) for each in (kept, plain)} == {"none"}
        await enter(kept, "echo $A$PWD", "b/tmp")
        await run_program(kept, "sleep 601", "sleep")
        await run_program(plain, "cd /etc; sleep 602", "sleep")

        proxy.refuse()
        proxy.cut()
        await until(lambda: sorted(inside()) == ["/bin/sh", "sleep 601"], inside)
        proxy.restore()
        await until_probed(kept, lambda: kept.state.resumed and kept.status.program == "sleep")
        await until_probed(plain, lambda: plain.connected and plain.status.kind == "shell")
        assert plain.status.cwd == "/etc"

        name = kept.session.kept_id
        registry.workspace.close_pane(kept, keep=True)
        kept = registry.workspace.find_pane(await registry.run("session.attach", ("web", name)))
        assert kept.host.name == "api"
        await until_probed(kept, lambda: kept.status.program == "sleep")

        registry.workspace.close_pane(kept)
        await until(lambda: "sleep 601" not in inside(), inside)
        await asyncio.to_thread(podman, "stop", "box")
        await until(lambda: plain.ended)
        assert plain.state.problem == "The container box on web is stopped."


async def test_a_pane_says_that_there_is_no_sh_and_takes_the_edit_of_its_host(podman, registry):
    podman.start("bare")
    podman.sh("bare", "rm /bin/sh")
    with pytest.raises(MachineError, match="has no sh"):
        await registry.run("container.open", ("bare",))
    hosts = registry.workspace.stores.hosts
    await hosts.save_host("api", {"container": "bare"}, create=True)
    pane = registry.workspace.find_pane(await registry.run("tab.new", ("api",)))
    await until(lambda: pane.ended)
    assert "has no sh" in pane.state.problem

    outer = free_port()
    podman.start("box", "--user", "dev", *podman.publishing(outer, 8000))
    await hosts.save_host("api", {"container": "box"})
    await registry.run("pane.reconnect", (pane.id,))
    await until(lambda: pane.connected)
    await run_program(pane, SERVE.format(8000).replace("-p 127.0.0.1:", "-p "), "httpd")
    assert await load_page(registry, pane, 8000) == "inside"
    assert registry.window.opened == [f"http://127.0.0.1:{outer}/"]  # with no tunnel


async def test_a_typed_commands_address_leads_into_its_container(
    podman, sshd, registry, monkeypatch
):
    monkeypatch.setattr("vaulterm.features.containers.feature.LOOK_AFTER_SECONDS", [0.3] * 100)
    save_host(sshd, keep_session=False)
    podman.start("box")
    inside, port, asked = podman.inside("box"), free_port(), []
    pane = await at_prompt(registry, "web")
    pane.write(f"PATH={podman.bin}:$PATH\r".encode())
    async with await asyncio.start_server(lambda *ends: asked.append(ends), "127.0.0.1", port):
        pane.write(f"podman exec -it box sh -c '{SERVE.format(port)}'\r".encode())
        (offer,) = await until(lambda: registry.window.said("Open box in a tab"))
        assert len(inside()) == 1  # only the user's own server
        assert await load_page(registry, pane, port) == "inside"
    assert not asked
    offer.action()
    await until(lambda: registry.window.focused.host.container == "box")


async def test_a_run_with_no_name_is_found_by_its_image(podman, registry):
    podman.make_image("busybox")
    pane, port = await at_prompt(registry), free_port()
    run = "podman run --pull=never --network none --stop-signal KILL -it busybox"
    pane.write(f"{run} sh -c '{SERVE.format(port)}'\r".encode())
    assert await load_page(registry, pane, port) == "inside"


async def test_composes_label_tells_which_container_printed_an_address(podman, registry):
    """This compose is a stand-in, which prints as the real one does."""
    port = free_port()
    podman.start("shop-web-api-1", *podman.publishing(free_port(), port))
    podman.start("shop-api-1", command=("sh", "-c", SERVE.format(port)))
    up = f"echo 'api-1  | http://localhost:{port}/'; sleep 60"
    podman.install("podman-compose", f'#!/bin/sh\n[ "$1" = up ] || exec podman ps -q\n{up}\n')
    pane = await at_prompt(registry)
    pane.write(b"podman-compose up\r")
    assert await load_page(registry, pane, port) == "inside"


async def test_a_pod_is_entered_and_its_port_forwarded(podman, registry, home):
    for name in ("proxy", "app"):
        podman.start(name, "--env", f"WHO={name}")
    podman.stand_in_for_kubectl(home)
    pane = registry.workspace.find_pane(await registry.run("container.open", ("web-0",)))
    assert pane.host.name == "kubectl://shop/web-0/app"
    await run_program(pane, SERVE.format(port := free_port()), "httpd")
    assert await load_page(registry, pane, port) == "inside"
    await enter(await at_prompt(registry, "kubectl://shop/web-0/proxy"), "echo is-$WHO", "is-proxy")
    with pytest.raises(MachineError, match="no container called shop/web-0/db"):
        await registry.run("container.open", ("shop/web-0/db",))

    (home / ".kube/config").write_text("production")
    assert (await pane.machine.find_running()).context == "staging"
    assert (await pane.machine.run(["sh", "-c", "echo $WHO"])).stdout == b"app\n"


async def test_a_pane_stays_with_its_container_when_another_takes_the_name(podman, registry):
    podman.start("box", "--env", "WHO=old")
    inside, pane = podman.inside("box"), await at_prompt(registry, "podman://box")
    await enter(pane, "trap '' HUP; sleep 601 & echo $WHO-1", "old-1")
    await run_program(pane, SERVE.format(8000), "httpd")
    podman("rename", "box", "before")
    podman.start("box", "--env", "WHO=new")
    second = registry.workspace.find_pane(await registry.run("tab.new", ("podman://box",)))
    await until(lambda: second.ended)
    assert "no longer the one that is open" in second.state.problem
    assert await load_page(registry, pane, 8000) == "inside"
    assert "python3" not in str(inside())  # so `pkill -f python3` spares the relay
    assert (await pane.machine.run(["sh", "-c", "echo $WHO"])).stdout == b"old\n"

    registry.workspace.close_pane(pane)
    await until(lambda: inside() == ["sleep 601"], inside)
    await registry.run("pane.reconnect", (second.id,))
    await until(lambda: second.connected, lambda: second.state)
    await enter(second, "echo $WHO-2", "new-2")


async def test_exec_reaches_the_container_that_has_the_name_now(podman, sshd, registry):
    podman.start("box", "--env", "WHO=old")
    save_host(sshd)
    await at_prompt(registry, "podman://box@web")
    podman("rename", "box", "before")
    podman.start("box", "--env", "WHO=new", "--workdir", "/etc")
    ctx = Context(registry.app, registry.window, PERSON)
    result = await run_on_connected(ctx, "podman://box@web", ["echo $WHO; pwd"])
    assert result["stdout"] == "new\n/etc\n"


async def test_a_kept_shell_remembers_its_container(podman, sshd, registry):
    async def attach():
        return workspace.find_pane(await registry.run("session.attach", ("web", name)))

    async def leave(pane):
        workspace.close_pane(pane, keep=True)
        await until(lambda: not pane.machine._holders)

    podman.start("box", "--env", "WHO=old")
    save_host(sshd, keep_session=True)
    workspace, pane = registry.workspace, await at_prompt(registry, "podman://box@web")
    name, namer = pane.session.kept_id, workspace.stores.catalog.namer
    (listed,) = await list_sessions(pane.machine.outside, namer)
    assert (listed.program, listed.cwd) == ("container box", None)
    await leave(pane)
    podman("rename", "box", "before")
    podman.start("box", "--env", "WHO=new")
    pane = await attach()
    await until(lambda: pane.connected)
    assert (await pane.machine.run(["sh", "-c", "echo $WHO"])).stdout == b"old\n"

    await leave(pane)
    podman("rm", "--force", "before")
    pane = await attach()
    await until(lambda: pane.ended)
    assert "has been replaced" in pane.state.problem


async def test_saved_containers_follow_their_host_and_refuse_what_is_for_logins(registry):
    hosts = registry.workspace.stores.hosts
    config_file("hosts.yaml").write_text(
        "groups: {team: {user: deploy, jump: gate, scheme: Nord}}\n"
        "hosts:\n  web: {address: web.invalid}\n  api: {container: api-1, via: web, group: team}\n"
    )
    api = await hosts.resolve("api")
    assert (api.user, api.scheme, [hop.name for hop in api.jump]) == ("", "Nord", ["web"])
    assert (await hosts.resolve("root@api")).user == "root"
    await hosts.save_host("shop", {}, rename_from="web")
    assert (await hosts.resolve("api")).via.name == "shop"
    refusals = {
        "runs the container of api": hosts.delete_host("shop"),
        "has no login": hosts.save_host("api", {"port": 22}),
        "needs a `container`": hosts.save_host("shop", {"runtime": "docker"}),
        "is itself a container": hosts.save_host(
            "in", {"container": "a", "via": "api"}, create=True
        ),
        "not a container's name": hosts.resolve("docker://--privileged"),
        "leads to no host": hosts.resolve("shop -J api"),
    }
    for words, attempt in refusals.items():
        with pytest.raises(ConfigError, match=words):
            await attempt


async def test_a_missing_shell_and_a_cleared_environment_do_no_harm(podman, sshd, registry):
    podman.start(
        "box", "--env", "SHELL=/bin/missing", "--read-only", "--user", "dev", image="tools"
    )
    save_host(sshd)
    inside, pane = podman.inside("box"), await at_prompt(registry, "podman://box@web")
    result = await run_on(pane.machine, pane.host, ["echo $((1+1))"], None)
    assert (result.stdout, result.stderr) == ("2\n", "")

    await enter(pane, "exec env -i bash", "bash-")
    await run_program(pane, "ls /dev/shm | wc -l; sleep 601", "sleep")
    await until(lambda: "\n0\n" in text_of(pane))
    registry.workspace.close_pane(pane)
    await until(lambda: not inside(), inside)
