"""Where keys and clicks go."""
