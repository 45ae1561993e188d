"""Pictures: the kitty graphics protocol as a pane speaks it, and decoding with Pillow."""
