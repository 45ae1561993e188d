"""The real app and real programs, with client and server in separate network namespaces.

The suite does not run these. They need root, Chromium, Xvfb and xclip, and `vite` and `claude`
in the folders of TRIAL_PATH:

    TRIAL_PATH=/opt/vite/node_modules/.bin:/opt/agents/bin pytest tests/trials/try_two_networks.py
"""

import base64
import contextlib
import io
import os
import random
import re
import signal
import socket
import subprocess
import sys
import threading

import pytest
from PIL import Image

from tests.agents import fake_model, homes
from tests.support.app import App, save_host, trust
from tests.support.programs import require
from tests.support.waiting import wait_for
from tests.trials import sign_in
from tests.trials.networks import CLIENT_ADDRESS, SERVER_ADDRESS, DistantSshd, inside, two_networks

pytestmark = pytest.mark.timeout(600)
SLOW_START_SECONDS = 120

PROJECT = {
    "index.html": '<body><script type="module" src="/main.js"></script></body>',
    "word.js": 'export default "first"',
    "main.js": """
        import word from "./word.js"
        const load = Math.random().toString(36).slice(2)
        const show = async (word) => {
          const api = await (await fetch("http://localhost:8787/")).text()
          console.log(`shown: ${word}, ${api}, load ${load}`)
        }
        show(word)
        import.meta.hot.accept("./word.js", (module) => show(module.default))
    """,
    "api.cjs": """
        require("http").createServer((_, response) => {
          response.setHeader("Access-Control-Allow-Origin", "*")
          response.end("from the API")
        }).listen(8787, "127.0.0.1")
    """,
    "package.json": '{"scripts": {"dev": "node api.cjs & vite; kill $!"}}',
}


@pytest.fixture
def server_network():
    with two_networks() as network:
        yield network


@pytest.fixture
def sshd(tmp_path, server_network):
    with contextlib.ExitStack() as running:
        with inside(server_network):
            server = running.enter_context(DistantSshd(tmp_path))
        path = f"PS1='$ '; PATH={os.environ['TRIAL_PATH']}:$PATH\n"
        (server.home / ".bash_profile").write_text(path)
        yield server


class Chromium:
    """A BROWSER that stays open on each address, and keeps what its pages log."""

    def __init__(self, folder):
        self.program, self._log, self._pids = (folder / n for n in ("chromium", "console", "pids"))
        self._log.touch(), self._pids.touch()
        self.program.write_text(
            f"#!/bin/sh\nsetsid {require('chromium')} --headless --no-sandbox --no-proxy-server "
            "--disable-background-networking --remote-debugging-port=0 --enable-logging=stderr "
            f'--user-data-dir={folder}/profile-$$ "$1" >>{self._log} 2>&1 &\n'
            f"echo $! >>{self._pids}\n"
        )
        self.program.chmod(0o755)

    def logged(self, pattern):
        def read():
            return "\n".join(re.findall("CONSOLE.*", self._log.read_text()))

        return wait_for(lambda: re.search(pattern, read()), read, SLOW_START_SECONDS)

    def close(self):
        for pid in self._pids.read_text().split():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(int(pid), signal.SIGKILL)


@pytest.fixture
def chromium(tmp_path):
    with contextlib.closing(Chromium(tmp_path)) as browser:
        yield browser


@contextlib.contextmanager
def serving(server):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server:
        yield server
        server.shutdown()


def is_open(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def wait_tunnels(app, *states):
    wait_for(
        lambda: tuple(each["state"] for each in app.json("tunnels")) == states,
        lambda: f"{app.json('tunnels')}\n{app.screen()}",
    )


def test_vite_with_its_api_and_hot_reload(tmp_path, sshd, chromium):
    project = sshd.home / "web"
    project.mkdir()
    for name, text in PROJECT.items():
        (project / name).write_text(text)
    save_host(sshd, address=SERVER_ADDRESS)
    with App(tmp_path, "connect", "web", env={"BROWSER": chromium.program}) as app:
        app.at_prompt()
        app.enter("cd web; npm run dev")
        app.wait_text("Forward and open :5173", SLOW_START_SECONDS)
        assert not is_open(5173) and not is_open(8787)
        app.command("o")
        load = chromium.logged(r"shown: first, from the API, load (\w+)")[1]
        chromium.logged(r"\[vite\] connected")
        app.wait_text(":5173 → 5173")
        print(app.wait_text(":8787 → 8787"))

        (project / "word.js").write_text('export default "second"')
        assert chromium.logged(r"shown: second, from the API, load (\w+)")[1] == load

        app.keys("C-c")
        wait_tunnels(app, "stopped", "stopped")
        assert not is_open(5173) and not is_open(8787)
        (project / "word.js").write_text('export default "third"')
        app.enter("npm run dev")
        wait_tunnels(app, "listening", "listening")
        chromium.logged("shown: third, from the API")  # the open page comes back with no key


def test_a_sign_in_on_a_quick_connection(tmp_path, sshd, chromium, home):
    trust(sshd)
    (home / ".ssh" / "config").write_text(f"IdentityFile {sshd.key_file}\n")
    target = f"{sshd.user}@{SERVER_ADDRESS}:{sshd.port}"
    with (
        serving(sign_in.make_provider(CLIENT_ADDRESS)) as provider,
        App(tmp_path, "connect", target, env={"BROWSER": chromium.program}, size=(80, 24)) as app,
    ):
        app.at_prompt()
        app.enter(
            f"{sys.executable} {sign_in.__file__} http://{CLIENT_ADDRESS}:{provider.server_port}"
        )
        label = f"Sign in at {CLIENT_ADDRESS} :{sign_in.CALLBACK_PORT}"
        with socket.create_server(("127.0.0.1", sign_in.CALLBACK_PORT)):
            app.click_on(label)
            print(app.wait_text(f"{os.getpid()})"))
        app.command("o")
        print(app.wait_text("Signed in with a-token", SLOW_START_SECONDS))
        wait_tunnels(app)
        assert not is_open(sign_in.CALLBACK_PORT)


@pytest.fixture
def display(server_network):
    command = [require("Xvfb"), "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


def test_an_image_from_the_clipboard_reaches_claude_code(
    tmp_path, sshd, server_network, display, monkeypatch
):
    picture, requests, decide = io.BytesIO(), [], fake_model.decide
    Image.frombytes("RGB", (64, 48), random.Random(1).randbytes(64 * 48 * 3)).save(picture, "PNG")
    copy = [require("xclip"), "-display", display, "-selection", "clipboard", "-t", "image/png"]
    subprocess.run(copy, input=picture.getvalue(), check=True)
    monkeypatch.setattr(
        fake_model,
        "decide",
        lambda request, *rest: requests.append(request) or decide(request, *rest),
    )

    def images():
        turns = (turn["content"] for each in requests for turn in each["messages"])
        blocks = (block for turn in turns if isinstance(turn, list) for block in turn)
        return [base64.b64decode(b["source"]["data"]) for b in blocks if b["type"] == "image"]

    with inside(server_network):
        model = fake_model.make_server()
    homes.prepare(sshd.home, f"http://127.0.0.1:{model.server_port}")
    homes.skip_first_questions(sshd.home)
    save_host(sshd, address=SERVER_ADDRESS)
    with serving(model), App(tmp_path, "connect", "web", env={"DISPLAY": display}) as app:
        app.at_prompt()
        app.enter(". ~/agents.env; cd ~/app; claude")
        app.wait_text("mode on", SLOW_START_SECONDS)
        app.command("v")
        app.wait_text("[Image #1]")
        app.type(" wonder")
        print(app.wait_text("wonder"))
        app.keys("Enter")
        received = wait_for(images, app.screen, SLOW_START_SECONDS)[0]
    assert Image.open(io.BytesIO(received)).tobytes() == Image.open(picture).tobytes()
