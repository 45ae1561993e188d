"""The commands that users declare in settings.yaml."""
