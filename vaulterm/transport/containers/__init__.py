"""Containers as machines, reached through docker, podman or kubectl on another machine."""
