"""Which program on this computer listens on a port."""

import contextlib


def port_owner(port: int) -> str | None:
    """Such as "node (pid 412)". None if it cannot be seen. It is slow, so call it in a thread."""
    import psutil

    with contextlib.suppress(psutil.Error):  # macOS shows the whole table only to root
        for each in psutil.net_connections("tcp"):
            if each.status == psutil.CONN_LISTEN and each.laddr[1:] == (port,) and each.pid:
                return f"{psutil.Process(each.pid).name()} (pid {each.pid})"
    return None
