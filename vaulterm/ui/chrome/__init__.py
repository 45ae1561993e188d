"""What surrounds the panes: the tab strip, headers, buttons and the hint line."""
