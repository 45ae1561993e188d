"""The JSON records of a pane that the API and notification commands receive."""

from typing import Any

from vaulterm.smart import wording
from vaulterm.smart.status import News
from vaulterm.workspace.layout.tabs import Tab
from vaulterm.workspace.pane.pane import Pane


def pane_state(pane: Pane) -> str | None:
    """The `state` field. None while smart panes are off, unless the session is over."""
    if pane.ended:
        return "ended"
    return pane.status.state if pane.sensor else None


def pane_ports(pane: Pane) -> list[int]:
    return sorted({listener.port for listener in pane.status.listeners})


def _host_name(pane: Pane) -> str | None:
    """The name of the pane's host, or for an unsaved container, of the host that runs it."""
    host = pane.host
    host = host.via if host and host.container and not host.saved else host
    return host.name if host else None


def pane_record(pane: Pane, tab: Tab) -> dict[str, Any]:
    status = pane.status
    return {
        "id": pane.id,
        "tab": tab.id,
        "host": _host_name(pane),
        "container": pane.host.container if pane.host else None,
        "connection": pane.state.connection,
        "program": status.program,
        "kind": status.kind,
        "agent": status.agent,
        "state": pane_state(pane),
        "reason": status.reason,
        "mark": status.mark,
        "note": pane.state.problem or status.note,
        "cwd": status.cwd,
        "exit_code": pane.state.exit_code if pane.ended else status.exit_code,
        "progress": status.progress.percent if status.progress else None,
        "ports": pane_ports(pane),
        "urls": [address.url for address in status.addresses],
        "source": status.source,
        "scheme": pane.scheme.name if pane.scheme else None,
        "user": status.user,
        "tab_name": tab.name,
        "kept": pane.session.kept_id is not None,
    }


def news_record(pane: Pane, news: News) -> dict[str, Any]:
    """The `news` event, as the API streams it and as `notifications.command` reads it."""
    return {
        "event": "news",
        "id": pane.id,
        "mark": news.mark,
        "title": wording.headline(news),
        "note": wording.note(news),
        "host": _host_name(pane),
        "cwd": pane.status.cwd,
    }
