#!/bin/sh
# container-terminal.sh CLEAN_UP COMMAND...: becomes a runtime's `exec -it`, on the container's host.
# A shell inside outlives that client. So the line CLEAN_UP runs once the terminal has hung up, which
# also happens when the link is lost or Vaulterm dies.
PATH=$PATH:/usr/bin:/bin:/usr/local/bin:/opt/homebrew/bin
clean_up=$1
shift
(
  hung_up=
  trap hung_up=yes HUP
  while [ -z "$hung_up" ] && kill -0 $$; do
    sleep 60 &
    wait
  done
  trap "" HUP
  kill $!
  eval "exec $clean_up"
) </dev/null >/dev/null 2>&1 &
exec "$@"
