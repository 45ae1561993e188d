"""Terminal devices: the user's own, and the pseudo-terminals on which programs run."""
