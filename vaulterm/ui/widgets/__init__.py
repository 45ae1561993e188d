"""The prompt_toolkit parts that pages and dialogs are made of. Slow to import, so done late."""

# A thread may be importing it. Asking for the package before any module of it waits for that
# thread, where the other order would deadlock.
import prompt_toolkit  # noqa: F401
