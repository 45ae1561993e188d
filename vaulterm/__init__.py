"""An SSH client that lives in the terminal and knows what each pane is doing."""

__version__ = "0.3.1"
