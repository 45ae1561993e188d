#!/bin/sh
# What `vaulterm doctor` asks a server. It only reads.

fact() {
  printf '\nvaulterm-fact %s %s\n' "$1" "$2"
}

fact system "$(uname -sr)"
fact shell "${SHELL-}"
fact agent "${SSH_AUTH_SOCK:+yes}"
fact tmux "$(PATH=$PATH:$HOME/.local/bin tmux -V 2>/dev/null </dev/null)"
if [ -r "/proc/$$/stat" ]; then
  fact processes /proc
  [ -r /proc/1/stat ] || fact hidepid yes
  # Linux gives -1 for the group in front of a process that has no terminal.
  [ "$(sed 's/.*) //' "/proc/$$/stat" | cut -d ' ' -f 6)" != 0 ] || fact no_terminals yes
elif ps -o pid= -p "$$" >/dev/null 2>&1; then
  fact processes ps
fi
fact end yes
