"""Events to meaning. No I/O and no clock of its own."""
