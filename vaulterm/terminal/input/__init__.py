"""Keys and clicks, from bytes and to bytes."""
