"""The Inbox: what waits for the user, all that it is about, and answering it from afar."""
