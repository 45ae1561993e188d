"""Opening a container, and saving one as a host."""

from typing import Annotated

from vaulterm.config.hosts.targets import check_container, container_target, parse_container_target
from vaulterm.config.models import Host
from vaulterm.workspace.commands.arguments import ArgumentPrompt, HostName
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import CommandSection
from vaulterm.workspace.commands.tabs import place_for_new_pane

command = CommandSection("Containers")
ContainerName = Annotated[str, ArgumentPrompt("Name of the container, or NAMESPACE/POD/CONTAINER")]


async def host_of_containers(ctx: Context, host: str | None) -> Host | None:
    """The named host, or else the focused pane's. A container stands for the host that runs it."""
    place, _ = await place_for_new_pane(ctx, host, ctx.window.focused)
    return place.via if place and place.container else place


@command("container.open", "Open Container")
async def open_container(ctx: Context, name: ContainerName, host: HostName | None = None) -> str:
    """Open a tab in a container on HOST (`local` for this computer), else on the same host."""
    from vaulterm.transport.containers.runtimes import find_container

    via = await host_of_containers(ctx, host)
    keys = parse_container_target(name) or {"container": check_container(name)}
    if "runtime" not in keys:
        found = await find_container(ctx.workspace.machines.of(via), keys["container"], None)
        keys |= {"container": found.name, "runtime": found.runtime}
    via_name = keys.get("via") or (via.name if via else None)
    target_name = container_target(keys["container"], keys["runtime"], via_name)
    target = await ctx.stores.hosts.resolve(target_name)
    if not ctx.interactive:  # a script needs the error, which a person reads in the pane
        await ctx.workspace.machines.container(target).run(["true"])
    return ctx.window.open_tab(target).focused.id
