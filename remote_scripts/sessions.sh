#!/bin/sh
# sessions.sh [FUNCTION ARGUMENT...]: this user's kept sessions. The probe loads it with no
# arguments. A record is a word, a space and text, ended by a NUL.
kept_prefix=${TMUX_TMPDIR:-/tmp}/tmux-$(id -u)/vaulterm-
kept_path=$PATH:/usr/local/bin:/opt/homebrew/bin:$HOME/.local/bin

# Has tmux make its deleted sockets again. Linux still lists the path of each, so the signal goes
# only to the tmux server of this user's that listens there.
# shellcheck disable=SC2010,SC3067  # dash and BusyBox have -O
kept_restore() (
  folder=$(cd "${TMUX_TMPDIR:-/tmp}" && pwd -P)/tmux-$(id -u)
  grep -F " $folder/vaulterm-" /proc/net/unix | while read -r _ _ _ flags _ _ inode socket; do
    if [ "$flags" != 00010000 ] || [ -e "$socket" ]; then continue; fi
    mkdir -m 700 "$folder"
    if [ -h "$folder" ] || [ ! -O "$folder" ]; then return; fi
    grep -lx 'tmux: server' /proc/[0-9]*/comm | while IFS=/ read -r _ _ pid _; do
      [ -O "/proc/$pid" ] && ls -l "/proc/$pid/fd" | grep -qF "socket:[$inode]" &&
        [ ! -e "$socket" ] && kill -USR1 "$pid" &&
        for pause in 0.02 0.1 0.5 1 2; do [ -S "$socket" ] || sleep $pause; done
    done
  done
) 2>/dev/null

# kept_tmux NAME COMMAND...
kept_tmux() (
  socket=$kept_prefix$1
  shift
  [ -S "$socket" ] || kept_restore
  [ -S "$socket" ] && PATH=$kept_path tmux -S "$socket" -N -u "$@" 2>/dev/null
)

kept_format() {
  kept_tmux "$1" display-message -p -t "=$1:" "$2"
}

# The same versions as keep.sh accepts.
kept_possible() {
  case $(PATH=$kept_path tmux -V 2>/dev/null) in
    '' | 'tmux '[12].* | 'tmux 3.'[01] | 'tmux 3.'[01][a-z]) ;;
    *) echo yes ;;
  esac
}

kept_unattached() {
  kept_restore
  for kept in "$kept_prefix"*; do
    kept=${kept#"$kept_prefix"}
    [ "$(kept_format "$kept" '#{session_attached}')" = 0 ] && printf '%s\n' "$kept"
  done
}

kept_list() {
  kept_restore
  for kept in "$kept_prefix"*; do
    kept=${kept#"$kept_prefix"}
    facts=$(kept_format "$kept" \
      '#{session_created} #{session_attached} #{pane_dead} #{pane_tty} #{pane_current_command}')
    [ -n "$facts" ] || continue
    tty=${facts#*/dev/}
    printf 'session %s %s\000' "$kept" "$facts"
    printf '%s\000' "$(kept_format "$kept" \
      '#{?@container,container #{@container},folder #{pane_current_path}}')"
    printf 'processes %s\000' "$(ps -ww -o pid= -o ppid= -o stat= -o args= -t "${tty%% *}" 2>/dev/null)"
  done
}

kept_container() {
  kept_format "$1" '#{@container}'
}

# kept_end NAME VIEWER: only if the last to join it was VIEWER, unless that is empty.
kept_end() {
  case $(kept_format "$1" '#{@viewer}') in "$2"*)
    # tmux would wait for ever for a client whose output nobody reads.
    clients=$(kept_tmux "$1" list-clients -F '#{?client_control_mode,#{client_pid},}')
    if kept_tmux "$1" kill-server; then
      echo ended
      for client in $clients; do kill -KILL "$client" 2>/dev/null; done
      rm -f "$kept_prefix$1" "${kept_prefix%/*}/agent-$1"
    fi ;;
  esac
}

"$@"
