"""One pane and its parts."""
