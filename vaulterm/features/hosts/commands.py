"""Saved hosts, their secrets, and snippets."""

from typing import Annotated, Any

from vaulterm.config.hosts.selection import select_hosts
from vaulterm.config.hosts.targets import SSH_FLAGS, parse_target, split_flags
from vaulterm.features.hosts.exec import MAX_SECONDS, run_on
from vaulterm.features.hosts.feature import HostsFeature
from vaulterm.features.hosts.opening import HostLayout, open_hosts
from vaulterm.features.ports.tunnels.manager import TunnelManager
from vaulterm.transport.errors import NoFreeSession
from vaulterm.transport.machines.machine import Machine
from vaulterm.workspace.commands.arguments import ArgumentPrompt, HostName, NumberRange
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import CommandSection
from vaulterm.workspace.errors import CommandError, NotFound, UsageError
from vaulterm.workspace.pane.pane import Pane
from vaulterm.workspace.windows.window import Window

command = CommandSection("Hosts")
SnippetName = Annotated[
    str,
    ArgumentPrompt(
        "Snippet",
        lambda ctx: list(ctx.stores.hosts.snippets()),
        if_none="There are no snippets yet. Make one with New Snippet.",
    ),
]
GroupName = Annotated[
    str,
    ArgumentPrompt(
        "Group", lambda ctx: ctx.stores.hosts.groups(), if_none="There are no groups yet."
    ),
]


def require_saved(ctx: Context, host: str) -> None:
    if not ctx.stores.hosts.is_saved(host):
        raise NotFound(f"There is no saved host called {host!r}.")


def require_snippet(ctx: Context, name: str) -> str:
    if (text := ctx.stores.hosts.snippets().get(name)) is None:
        raise NotFound(f"There is no snippet called {name!r}.")
    return text


def _focused_is_quick_connection(window: Window) -> bool:
    pane = window.focused
    return bool(pane and pane.host and not pane.host.saved)


@command("host.open", "Open Several Hosts")
async def open_several(
    ctx: Context,
    hosts: Annotated[str, ArgumentPrompt("Names, patterns, @group or tag:name, joined by commas")],
    layout: HostLayout = "tabs",
) -> str:
    """Open HOSTS, given as for `vaulterm exec`, as `tabs` or as one `split`. Gives their panes."""
    await ctx.app.configuration.apply_file_changes()
    names = select_hosts(hosts, ctx.stores.hosts.summaries())
    return "\n".join(pane.id for pane in await open_hosts(ctx.window, names, layout))


@command("host.save", "Save This Host", when=_focused_is_quick_connection)
async def save_quick_host(ctx: Context, name: str, pane: Pane) -> None:
    """Save a quick connection under NAME, without reconnecting."""
    if pane.host is None or pane.host.saved:
        raise CommandError("This pane is not a quick connection.")
    host = pane.host
    name = name.strip()
    values: dict[str, Any]
    if host.container:
        values = {"container": host.container, "via": host.via and host.via.name}
        values |= {"runtime": host.runtime, "user": host.user}
    else:
        target = parse_target(host.name)
        values = {"address": target.address, "user": target.user, "port": target.port}
        values |= split_flags(host.name)[1]
    if flags := values.get(SSH_FLAGS):
        raise CommandError(f"hosts.yaml has no key for {flags[0]}. Set it in ~/.ssh/config.")
    await ctx.stores.hosts.save_host(name, values, create=True)
    await ctx.app.configuration.transfer_to_saved_host(pane.host.name, name)
    ctx.workspace.apply_configuration()


@command("host.delete", "Delete Host")
async def delete_host(ctx: Context, host: HostName) -> None:
    """Remove a host and its tunnels from hosts.yaml."""
    require_saved(ctx, host)
    # An alias of the ssh config would outlive its entry, and lose its `allow_mcp: none`.
    if not ctx.interactive and ctx.stores.hosts.mcp_access(host) == "none":
        raise CommandError(f"{host} is hidden from MCP, so only you can delete it, in the app.")
    if await ctx.confirm(
        f"Delete {host}?", "This removes the host and its tunnels from hosts.yaml."
    ):
        await ctx.stores.hosts.delete_host(host)
        tunnels = ctx.app[TunnelManager].tunnels
        for tunnel in tunnels.started(host):
            await tunnels.stop(host, tunnel.spec.name)
        await ctx.app.configuration.hosts_changed()


@command("group.delete", "Delete Group", when=lambda w: w.workspace.stores.hosts.groups())
async def delete_group(ctx: Context, group: GroupName) -> None:
    """Remove a group from hosts.yaml."""
    if await ctx.confirm(f"Delete {group}?", "This removes the group from hosts.yaml."):
        await ctx.stores.hosts.delete_group(group)
        await ctx.app.configuration.hosts_changed()


@command("host.forget", "Forget Saved Passwords")
async def forget(ctx: Context, host: HostName) -> None:
    """Remove a host's password and passphrases from the keyring and from memory."""
    forgot = await ctx.workspace.links.credentials.forget(await ctx.stores.hosts.resolve(host))
    ctx.workspace.tell(
        f"Forgot the saved passwords of {host}." if forgot else f"{host} has no saved password."
    )


@command("snippet.run", "Run Snippet", when=lambda w: w.workspace.stores.hosts.snippets())
async def run_snippet(ctx: Context, name: SnippetName, pane: Pane) -> None:
    """Type a saved snippet into the pane, and press Enter."""
    text = require_snippet(ctx, name)
    if not pane.connected:
        raise CommandError(f"{pane.host_label} is not connected. Nothing was sent.")
    data = "".join(f"{line}\r" for line in text.splitlines()).encode()
    pane.write(data, "user" if ctx.interactive else "client")


@command("snippet.delete", "Delete Snippet", when=lambda w: w.workspace.stores.hosts.snippets())
async def delete_snippet(ctx: Context, name: SnippetName) -> None:
    """Remove a saved snippet."""
    require_snippet(ctx, name)
    await ctx.stores.hosts.save_snippet(name, None)


@command(route="GET /api/hosts", for_mcp=True)
async def list_hosts(ctx: Context) -> object:
    """List the saved hosts."""
    await ctx.app.configuration.apply_file_changes()  # a script may have just edited hosts.yaml
    store = ctx.stores.hosts
    if store.error and not ctx.from_mcp:  # the message can name a hidden host
        raise store.error
    return [each._asdict() for each in await store.exact_summaries() if ctx.sees_host(each.name)]


@command(route="GET /api/connections")
async def list_connections(ctx: Context) -> object:
    """List the names of the hosts that are connected now."""
    return ctx.workspace.links.connected_names()


@command(route="POST /api/exec", blocks=True)
async def run_on_connected(
    ctx: Context,
    host: str,
    command: list[str],
    timeout: Annotated[float | None, NumberRange(0, MAX_SECONDS)] = None,
) -> object:
    """Run a command over a host's open connection. Gives null, with nothing run, if it cannot."""
    if not command:
        raise UsageError("command is empty.")
    target = await ctx.stores.hosts.resolve(host, reuse=True)
    server = target.via or target
    link = ctx.workspace.links.find(server.name)
    if not (link and link.login) or ctx.workspace.links.outdated_route(server):
        return None
    machine: Machine = ctx.workspace.machines.for_link(link)
    if target.container:
        from vaulterm.transport.containers.machine import ContainerMachine

        # A new machine: that of the panes keeps its container even when another takes the name.
        machine = ContainerMachine(target, machine)
    executing_on = ctx.app[HostsFeature].executing_on
    executing_on.append(host)
    try:
        return (await run_on(machine, target, command, timeout))._asdict()
    except NoFreeSession:
        return None
    finally:
        executing_on.remove(host)
