"""Shells that outlive their connection, in a private tmux server driven in control mode."""
