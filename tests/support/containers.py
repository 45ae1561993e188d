"""podman in folders of its own, with images made from this computer's BusyBox.

`bin` holds a `podman`, a `docker` and a `kubectl` that reach only these containers. The last is a
stand-in, and `docker` is the real client once `serve_docker` has been called.
"""

import contextlib
import os
import re
import shutil
import stat
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.programs import in_ci, require
from tests.support.waiting import wait_for

SETTINGS = """\
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
log_driver = "k8s-file"
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
events_logfile_path = "{folder}/events"
lock_type = "file"
exit_command_delay = 60  # until then, docker can still ask for the status of an exec
tmp_dir = "{folder}/tmp"
image_copy_tmp_dir = "{folder}"
[network]
network_config_dir = "{folder}/networks"
"""
PODMAN = """\
#!/bin/sh
unset CONTAINER_HOST
export CONTAINERS_CONF={folder}/containers.conf
export GOGC=800 GOMAXPROCS=1  # so that each of the many brief runs starts sooner
exec {podman} --root {folder}/root --runroot {folder}/run --storage-driver vfs \\
  --runtime {folder}/runc "$@"
"""
# podman's clean-up after an exit gets no --runtime-flag, and a restart would then fail.
RUNC = '#!/bin/sh\nexec {runc} --root {folder}/runc-state "$@"\n'
ABSENT = "#!/bin/sh\nexit 127\n"
ACCOUNTS = "root:x:0:0::/root:/bin/sh\ndev:x:1000:1000::/home/dev:/bin/sh\n"
# Like most containers' first process, it collects no orphans. Unlike them, it ends at once.
FIRST_PROCESS = ("sleep", "3600")


def no_engines(folder):
    """Variables that keep a test which has not asked for containers away from the real engines."""
    return dict.fromkeys(("DOCKER_HOST", "CONTAINER_HOST"), f"unix://{folder}/no-engine")


class Podman:
    """The image `busybox` has only BusyBox. `tools` is for mounting this computer's /usr."""

    def __enter__(self):
        self._podman, self._busybox = require("podman"), require("busybox")
        self._docker = shutil.which("docker")  # before `bin` hides it
        runc = require("runc")
        if os.getuid():
            (pytest.fail if in_ci() else pytest.skip)("the tests run podman as root")
        self.folder = Path(tempfile.mkdtemp(prefix="vt-podman-"))  # short, for its sockets
        self.bin = self.folder / "bin"
        self.bin.mkdir()
        self.path = f"{self.bin}:{os.environ['PATH']}"
        (self.folder / "containers.conf").write_text(SETTINGS.format(folder=self.folder))
        (self.folder / "runc").write_text(RUNC.format(runc=runc, folder=self.folder))
        (self.folder / "runc").chmod(0o755)
        self._used = False  # since the last `remove_all`
        self.reset_programs()
        return self

    def __exit__(self, *_):
        try:
            self.remove_all()
        finally:
            for process in self._processes():
                with contextlib.suppress(psutil.Error):
                    process.kill()
            wait_for(lambda: not self._processes(), self._processes)
            for mount in sorted(self._mounts(), reverse=True):
                subprocess.run(["umount", mount], check=True)
            shutil.rmtree(self.folder)

    def __call__(self, *arguments, check=True):
        done = subprocess.run(
            [self.bin / "podman", *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def start(self, name, *options, image="busybox", command=FIRST_PROCESS):
        """Without a --network among the options, it has only a loopback of its own."""
        self.make_image(image)
        network = [] if "--network" in options else ["--network", "none"]
        usr = ["--volume", "/usr:/usr:ro"] if image == "tools" else []
        own = ("--detach", "--pull=never", "--stop-signal=KILL", "--name", name)
        self("run", *own, *network, *usr, *options, image, *command)

    def publishing(self, outer, inner):
        """Options for `start`. slirp4netns changes nothing in this computer's firewall."""
        require("slirp4netns")
        return "--network", "slirp4netns", "--publish", f"127.0.0.1:{outer}:{inner}"

    def sh(self, name, script):
        return self("exec", name, "sh", "-c", script)

    def inside(self, name):
        """A function that gives the live processes in it, but for the first, as command lines."""
        first = int(self("inspect", "--format", "{{.State.Pid}}", name))
        namespace = os.readlink(f"/proc/{first}/ns/pid")

        def processes():
            found = []
            for process in psutil.process_iter():
                with contextlib.suppress(OSError, psutil.Error):
                    same = os.readlink(f"/proc/{process.pid}/ns/pid") == namespace
                    if same and process.pid != first and process.status() != "zombie":
                        found.append(" ".join(process.cmdline()))
            return found

        return processes

    def remove_all(self):
        if self._used:
            self("rm", "--all", "--force", "--time", 0)
        self._used = False

    def install(self, name, text):
        draft = self.bin / f"{name}.new"  # a running sh may still be reading the old one
        draft.write_text(text)
        draft.chmod(0o755)
        draft.replace(self.bin / name)

    def reset_programs(self):
        self.install("podman", PODMAN.format(folder=self.folder, podman=self._podman))
        self.install("docker", ABSENT)
        self.install("kubectl", ABSENT)

    def stand_in_for_kubectl(self, home):
        script = Path(__file__).with_name("kubectl.py")
        self.install("kubectl", f'#!/bin/sh\nexec {sys.executable} -IS {script} "$@"\n')
        (home / ".kube").mkdir(exist_ok=True)
        (home / ".kube" / "config").write_text("staging")

    @contextlib.contextmanager
    def serve_docker(self):
        """The real docker client, with podman's service for its engine."""
        socket, docker = self.folder / "docker.sock", self._docker or require("docker")
        command = [self.bin / "podman", "system", "service", "--time=0", f"unix://{socket}"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as service:
            try:
                wait_for(socket.exists)
                self.install("docker", f'#!/bin/sh\nexec {docker} -H unix://{socket} "$@"\n')
                yield
            finally:
                service.kill()
                socket.unlink(missing_ok=True)

    def deny_docker(self):
        """The real client, at a socket of another account's and without root's right to it."""
        path, docker = self.folder / "denied.sock", self._docker or require("docker")
        os.mknod(path, stat.S_IFSOCK | 0o600)
        os.chown(path, 1000, 1000)
        limited = f"{require('setpriv')} --bounding-set=-dac_override --inh-caps=-all"
        self.install("docker", f'#!/bin/sh\nexec {limited} {docker} -H unix://{path} "$@"\n')

    def make_image(self, name):
        """`start` does so at an image's first use."""
        self._used = True
        if (self.folder / name).exists():
            return
        fill = {"busybox": self._fill_with_busybox, "tools": self._link_to_usr}[name]
        root = self.folder / name
        for folder in ("etc", "root", "tmp", "home/dev", "usr"):
            (root / folder).mkdir(parents=True)
        (root / "tmp").chmod(0o1777)
        os.chown(root / "home/dev", 1000, 1000)
        (root / "etc/passwd").write_text(ACCOUNTS)
        fill(root)
        with tarfile.open(f"{root}.tar", "w") as archive:
            archive.add(root, ".")
        # No option moves the cache that an import writes in /var/lib.
        private = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /var/lib && "$@"', "sh"]
        command = [self.bin / "podman", "import", "--quiet", f"{root}.tar", name]
        subprocess.run([*private, *command], check=True, stdout=subprocess.DEVNULL)

    def _fill_with_busybox(self, root):
        (root / "bin").mkdir()
        shutil.copy(self._busybox, root / "bin/busybox")
        applets = subprocess.check_output([self._busybox, "--list"], text=True).split()
        for applet in set(applets) - {"busybox", "tar"}:  # files must travel without tar
            (root / "bin" / applet).symlink_to("busybox")
        linked = subprocess.run(["ldd", self._busybox], capture_output=True, text=True).stdout
        for library in re.findall(r"/(\S+)", linked):
            (root / library).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(f"/{library}", root / library)

    def _link_to_usr(self, root):
        for name in ("bin", "sbin", "lib", "lib64"):
            (root / name).symlink_to(f"usr/{name}")

    def _processes(self):
        """conmon, slirp4netns and podman itself, which all name the folder or hold it open."""

        def ours(process):
            words = [*(process.info["cmdline"] or ()), *(process.info["environ"] or {}).values()]
            tool = process.info["name"] in ("podman", "conmon", "slirp4netns", "runc")
            return tool and any(str(self.folder) in word for word in words)

        return list(filter(ours, psutil.process_iter(["name", "cmdline", "environ"])))

    def _mounts(self):
        mounts = (each.mountpoint for each in psutil.disk_partitions(all=True))
        return [mount for mount in mounts if mount.startswith(f"{self.folder}/")]


@pytest.fixture(scope="module")
def podman_store():
    with Podman() as running:
        yield running


@pytest.fixture
def podman(podman_store, monkeypatch):
    """This computer's PATH leads to it. Give a test server `podman.path` for the same."""
    monkeypatch.setenv("PATH", podman_store.path)
    yield podman_store
    podman_store.reset_programs()
    podman_store.remove_all()
