"""Running again what a lost shell was running."""
