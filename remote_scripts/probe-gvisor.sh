#!/bin/sh
# Added to a running probe.sh where /proc names no process's terminal, as under gVisor.

# What each process's session leader reads from.
terminals() {
  for pid; do
    read_stat "$pid" || continue
    # shellcheck disable=SC2086,SC2154  # numbers only, after the name; read_stat sets it
    set -- ${stat##*) }
    say terminal "$pid" "$(readlink "/proc/$4/fd/0")"
  done
}

# ls fails on /proc in older versions, so the links are read and put into its form.
socket_inodes() {
  for pid; do
    readlink "/proc/$pid/fd/"* |
      say_output inodes sed -n "s|^socket:\[\([0-9]*\)\]\$|\1 /proc/$pid/fd/0|p"
  done
  listening
}

# Here listening sockets do not come first.
listening() {
  say_output listening grep -h ' 0A ' /proc/net/tcp /proc/net/tcp6
}
