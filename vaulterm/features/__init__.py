"""What is built on the workspace: one folder for each feature, with its state and commands."""
