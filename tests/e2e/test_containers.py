import json

from tests.support.app import App, config_file, save_host
from tests.support.containers import podman, podman_store  # noqa: F401
from tests.support.sshd import Sshd, free_port
from tests.support.waiting import wait_for

ASK = """sh -c 'printf "Deploy now? [y/N] "; read a; echo "$a" >/tmp/index.html'"""


def test_a_container_on_a_host_from_the_page_to_the_last_process(tmp_path, podman):  # noqa: F811
    podman.start("api-1", "--workdir", "/tmp")
    inside, port = podman.inside("api-1"), free_port()
    (tmp_path / "note.txt").write_text("sent in")
    with Sshd(tmp_path, env={"PATH": podman.path}) as sshd:
        save_host(sshd, keep_session=False)
        with App(tmp_path, "connect", "web") as app:
            app.at_prompt()
            (listed,) = json.loads(app.cli("containers", "web", "--json").stdout)
            assert (listed["name"], listed["runtime"]) == ("api-1", "podman")
            app.command("C")
            app.wait_text("localhost/busybox")
            assert not inside()
            app.keys("Enter")
            pane = app.wait_pane(1, host="web", container="api-1", program="sh", cwd="/tmp")

            app.enter(ASK)
            app.wait_pane(1, state="needs_you")
            app.command("i")
            app.wait_text("Type a reply")
            app.keys("Tab", "y")
            app.wait_pane(1, state="idle")
            app.keys("Escape")
            app.wait_gone("Inbox")

            app.enter(f"echo http://127.0.0.1:{port}/; httpd -f -p 127.0.0.1:{port}")
            app.wait_pane(1, program="httpd", ports=[port])
            app.wait_text("Forward and open")
            app.command("o")
            assert app.opened()[1] == "y"

            sent = app.cli("do", "file.send", tmp_path / "note.txt", pane["id"])
            assert podman.sh("api-1", "cat note.txt") == "sent in", sent.stderr

            app.command("C")
            app.wait_text("Save as host")
            app.keys("C-n")
            app.wait_text("Name for this container")
            app.keys("Enter")
            app.wait_pane(1, host="api-1", program="httpd")
            assert "via: web" in config_file("hosts.yaml").read_text()
            report = app.cli("doctor", "api-1")
            assert report.returncode == 0 and "relayed by nc" in report.stdout, report

            app.cli("do", "pane.close", pane["id"])  # httpd only reloads at a hang-up
            wait_for(lambda: not inside(), inside)
