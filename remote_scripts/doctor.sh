#!/bin/sh
# What `vaulterm doctor` asks a server: sent to `sh` on stdin. It only reads.

fact() {
  printf '\nvaulterm-fact %s %s\n' "$1" "$2"
}

fact marker "${LC_VAULTERM_PANE-}"
fact shell "${SHELL-}"
fact agent "${SSH_AUTH_SOCK:+yes}"
fact tmux "$(tmux -V 2>/dev/null </dev/null)"
if [ -r "/proc/$$/stat" ]; then
  fact processes /proc
elif ps -o pid= -p "$$" >/dev/null 2>&1; then
  fact processes ps
fi
fact end yes
