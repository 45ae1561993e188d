"""Address buttons and tunnels.

A press goes from `commands` to `addresses/opener`, which asks `addresses/resolver` where the server
is, and `tunnels/manager` for a tunnel. `tunnels/follower` then stops and starts it with its server.
"""
