"""The prompt_toolkit parts that pages and dialogs are made of. Slow to import, so done late."""

# A thread may be importing prompt_toolkit. Importing the package first waits for that thread,
# whereas importing one of its modules first would deadlock.
import prompt_toolkit  # noqa: F401
