"""Making, starting and stopping the hub's tunnels. Nothing here imports `addresses/`."""
