#!/bin/sh
# container-marks.sh [FUNCTION ARGUMENT...]: finds the shells that container-shell.sh has marked.
# The probe loads it too, since in a container no ancestor leads to them.

# read_process /proc/PID: sets its state, group and session, and its terminal's front_group.
read_process() {
  read -r stat <"$1/stat" || return
  # shellcheck disable=SC2086  # numbers only, after the name
  set -- ${stat##*) }
  state=$1 group=$3 session=$4 front_group=$6
}

# Prints "MARK:PID" for each shell. A shell's children inherit its mark, but not its process id.
marked_shells() {
  for process in /proc/[0-9]*; do
    read_process "$process" && [ "/proc/$session" = "$process" ] || continue
    { readlink "$process/fd/9"; tr "\000" "\n" <"$process/environ"; } |
      sed -n -e "s|^/dev/shm/\(.*\) (deleted)\$|\1|" \
        -e "/^VAULTERM_SHELL=.*:$session\$/{s/^[^=]*=//p;q;}"
  done
}

# on_terminal GROUP: its processes that use the terminal of $shell, which one under nohup does not.
# shellcheck disable=SC3013  # dash and BusyBox have -ef
on_terminal() {
  terminal=/proc/$shell/fd/0
  for process in /proc/[0-9]*; do
    read_process "$process" && [ "$group" = "$1" ] || continue
    if [ "$process/fd/1" -ef "$terminal" ] || [ "$process/fd/2" -ef "$terminal" ]; then
      echo "${process#/proc/}"
    fi
  done
}

# The job in front goes first, so that its shell collects it: a container may have no init that would.
hang_up() {
  shell=$(marked_shells | sed -n "s/^$1://p")
  # The pane may have been closed while its shell was starting.
  [ -n "$shell" ] || { sleep 1 && shell=$(marked_shells | sed -n "s/^$1://p"); }
  read_process "/proc/${shell:-0}" || return
  to_end="$(on_terminal "$front_group") $shell"
  if [ "$front_group" -gt 1 ] && [ "$front_group" != "$shell" ]; then
    kill -HUP "-$front_group"
    sleep 0.2
  fi
  kill -HUP "$shell"
  # Some programs ignore a hang-up, or reload at it. The runtime keeps their terminal open for ever.
  for signal in 0 0 0 0 0 TERM 0 0 0 0 0 0 0 0 0 0 0 0 0 0 KILL; do
    left=
    for pid in $to_end; do
      read_process "/proc/$pid" || continue
      [ "$state" != Z ] && [ "$session" = "$shell" ] && kill "-$signal" "$pid" && left=yes
    done
    [ -n "$left" ] || return
    sleep 0.2 || sleep 1
  done
}

"$@"
