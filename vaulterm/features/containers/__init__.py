"""Opening containers, and offering to when one shows up in an ordinary pane."""
