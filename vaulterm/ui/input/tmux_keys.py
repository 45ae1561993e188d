"""What `keymap: tmux` changes in the default keys."""

# tmux's keys, where we have the command. A command keeps its default key too, if that stays free.
TMUX_KEYS = {
    "split.right": "%",
    "split.down": '"',
    "split.even": "E",
    "tab.last": "l",
    "tab.close": "&",
    "pane.next": "o",
    "pane.swap": "}",
    "pane.swap-back": "{",
    "pane.move new": "!",
    "pane.switch": "f q",
    "pane.paste": "]",
    "page.sessions": "s",
    "window.detach": "d",
    "command-center": ":",
    "scroll.enter": "[ page_up",
    "news.jump": "j alt+n",
    **{f"resize.{side}": f"ctrl+{side} alt+{side}" for side in ("left", "right", "up", "down")},
    # The commands whose default key tmux uses for something else.
    "tab.local": "ctrl+l",
    "address.open": "ctrl+o",
    "ports.forward": "ctrl+f",
    "file.fetch": "ctrl+d",
    "page.settings": "ctrl+s",
    "page.tasks": "ctrl+e",
    "app.quit": "Q",
    "pane.move": ".",
    "scroll.previous-prompt": "(",
    "scroll.next-prompt": ")",
}
