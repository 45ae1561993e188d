"""Starting programs on this computer, and inspecting its processes."""
