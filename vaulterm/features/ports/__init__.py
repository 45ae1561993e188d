"""From a pane's ports to the browser."""
