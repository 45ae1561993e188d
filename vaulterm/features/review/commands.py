"""Reading a pane's diff, and commenting on it. The imports are late, to keep a launch fast."""

from typing import Annotated, Literal

from vaulterm.features.review.feature import ReviewFeature
from vaulterm.workspace.commands.arguments import ArgumentPrompt
from vaulterm.workspace.commands.context import Context
from vaulterm.workspace.commands.registry import CommandSection, McpTool
from vaulterm.workspace.pane.pane import Pane

command = CommandSection("Review")


@command(
    title="Print what changed in a pane's checkout",
    route="GET /api/panes/{pane}/diff",
    blocks=True,
    subcommand="diff",
    tool=McpTool("read_diff", "reads"),
)
async def diff(
    ctx: Context,
    pane: Pane,
    scope: Annotated[Literal["uncommitted", "branch"], "which changes"] = "uncommitted",
    path: Annotated[str | None, "only this file or folder, from the top of the checkout"] = None,
) -> object:
    """Read the git changes of the checkout that a pane's program works in, on any host.

    `uncommitted` includes untracked files, and `branch` starts at the merge base. A file's `notes`
    say why its patch is missing or cut.
    """
    from vaulterm.features.review.reports import diff_report

    return await diff_report(pane, scope, path, brief=ctx.from_mcp)


@command("review.comment", "Comment on a Line")
async def comment(
    ctx: Context,
    path: Annotated[str, ArgumentPrompt("File, from the top of the checkout")],
    line: Annotated[str, ArgumentPrompt("Line, or a range such as 10-14")],
    text: Annotated[str, ArgumentPrompt("Comment")],
    pane: Pane,
) -> None:
    """Keep a review comment on a line, or a range such as 10-14, until it is sent."""
    from vaulterm.features.review.sending import add_comment

    await add_comment(ctx.app[ReviewFeature].store, pane, path, line, text)


@command("review.send", "Send Review Comments")
async def send(ctx: Context, pane: Pane) -> str | None:
    """Paste the checkout's comments into the agent's box as one message. Enter is left to you."""
    from vaulterm.features.review.sending import send_comments

    store = ctx.app[ReviewFeature].store
    if not ctx.interactive:
        return await send_comments(store, pane, "client")
    ctx.window.tell(await send_comments(store, pane, "user"))
    return None
