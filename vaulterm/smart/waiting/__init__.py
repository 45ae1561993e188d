"""Whether an ordinary command waits for the user: by the system first, then by its screen."""
