"""Calls that only macOS has. They follow Apple's headers, and have run only against a stand-in."""

import ctypes
import functools
import os
import struct

_KERN_PROC_PID = (1, 14, 1)  # CTL_KERN, KERN_PROC, KERN_PROC_PID
# Of `struct kinfo_proc` in <sys/sysctl.h>: kp_proc.p_comm and kp_eproc.e_tpgid.
_KINFO_PROC = struct.Struct("=243x17s316xi68x")
_TASK_BOOTSTRAP_PORT = 4


@functools.cache
def _libsystem() -> ctypes.CDLL:
    return ctypes.CDLL("/usr/lib/libSystem.B.dylib")


def name_and_foreground(pid: int) -> tuple[str, int] | None:
    """The name of any user's process, and the foreground process group of its terminal."""
    request = (ctypes.c_int * 4)(*_KERN_PROC_PID, pid)
    answer, size = ctypes.create_string_buffer(_KINFO_PROC.size), ctypes.c_size_t(_KINFO_PROC.size)
    failed = _libsystem().sysctl(request, 4, answer, ctypes.byref(size), None, ctypes.c_size_t(0))
    if failed or size.value != _KINFO_PROC.size:  # the answer is empty for an ended process
        return None
    name, foreground = _KINFO_PROC.unpack(answer.raw)
    return os.fsdecode(name.partition(b"\0")[0]), foreground


def leave_login_session() -> None:
    """Have the programs that we start find system services in the user's own namespace.

    A login's namespace ends at the logout, and with it DNS and the look-up of users. If a step
    fails, the programs stay in the login's namespace.
    """
    system, root, per_user = _libsystem(), ctypes.c_uint(), ctypes.c_uint()
    current = ctypes.c_uint.in_dll(system, "bootstrap_port")
    task = ctypes.c_uint.in_dll(system, "mach_task_self_")
    if not (
        system.bootstrap_get_root(current, ctypes.byref(root))
        or system.bootstrap_look_up_per_user(root, None, os.getuid(), ctypes.byref(per_user))
        or system.task_set_special_port(task, _TASK_BOOTSTRAP_PORT, per_user)
    ):
        current.value = per_user.value
