"""From what is open to the bytes of a frame."""
