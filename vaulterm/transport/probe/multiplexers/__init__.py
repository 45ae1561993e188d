"""Looking into the user's own tmux or screen, when its client is in front."""
