"""The light code that attaches to a hub or calls it."""
