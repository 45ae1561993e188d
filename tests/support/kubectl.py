"""A stand-in for kubectl, written from its manual. There is no cluster.

The namespace `shop` has one pod, `web-0`, whose containers `proxy` and `app` are podman's
containers of those names. `app` has the pod's ports. ~/.kube/config holds only the name of the
current context. In any context but `staging`, both containers of that pod are podman's `proxy`.
"""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

words, context = sys.argv[1:], (Path.home() / ".kube/config").read_text()
if words[0].startswith("--context="):
    context = words.pop(0).partition("=")[2]


def pod():
    names = ("proxy", "app")
    found = json.loads(subprocess.check_output(["podman", "inspect", *names]))
    statuses = [
        {"name": each["Name"], "image": "busybox", "state": state(each["State"])} for each in found
    ]
    default = {"kubectl.kubernetes.io/default-container": "app"}
    return {
        "metadata": {"name": "web-0", "namespace": "shop", "uid": context, "annotations": default},
        "spec": {"containers": [{"name": name} for name in names]},
        "status": {"containerStatuses": statuses},
    }


def state(own):
    return {"running": {"startedAt": own["StartedAt"]}} if own["Running"] else {"terminated": {}}


def inner(name):
    return name if context == "staging" else "proxy"


def forward(port):
    with socket.create_server(("127.0.0.1", 0)) as server:
        print(f"Forwarding from 127.0.0.1:{server.getsockname()[1]} -> {port}", flush=True)
        while True:
            with server.accept()[0] as client:
                relay = ["podman", "exec", "-i", "app", "nc", "127.0.0.1", port]
                subprocess.run(relay, stdin=client, stdout=client)


match words:
    case ["config", "current-context"]:
        print(context)
    case ["get", "pods", "-o", "json"]:
        print(json.dumps({"items": [pod()]}))
    case ["get", "pod", *where, "web-0", "-o", "json"] if where in ([], ["-n", "shop"]):
        print(json.dumps(pod()))
    case ["get", "pod", *_, name, "-o", "json"]:
        sys.exit(f'Error from server (NotFound): pods "{name}" not found')
    case ["exec", "-i", "-n", "shop", "web-0", "-c", name, "--", *command]:
        os.execvp("podman", ["podman", "exec", "-i", inner(name), *command])
    case ["exec", "-i", "-t", "-n", "shop", "web-0", "-c", name, "--", *command]:
        os.execvp("podman", ["podman", "exec", "-it", inner(name), *command])
    case ["port-forward", "--address=127.0.0.1", "-n", "shop", "pod/web-0", ports]:
        forward(ports.removeprefix(":"))
    case _:
        sys.exit(f"error: unknown command {words}")
