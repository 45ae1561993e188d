#!/bin/sh
# container-marks.sh [FUNCTION ARGUMENT...]: finds the shells that container-shell.sh has marked.
# The probe loads it too, since in a container no ancestor leads to them.

# Prints "MARK:PID" for each. A shell's children inherit its mark, but not its process id.
marked_shells() {
  for process in /proc/[0-9]*; do
    read -r stat <"$process/stat" || continue
    # shellcheck disable=SC2086  # numbers only, after the name
    set -- ${stat##*) }
    [ "/proc/$4" = "$process" ] || continue
    { readlink "$process/fd/9"; tr "\000" "\n" <"$process/environ"; } |
      sed -n -e "s|^/dev/shm/\(.*\) (deleted)\$|\1|" \
        -e "/^VAULTERM_SHELL=.*:$4\$/{s/^[^=]*=//p;q;}"
  done
}

# on_terminal GROUP: its processes that use the terminal of $shell, which one under nohup does not.
# shellcheck disable=SC3013  # dash and BusyBox have -ef
on_terminal() {
  group=$1 terminal=/proc/$shell/fd/0
  for process in /proc/[0-9]*; do
    read -r stat <"$process/stat" || continue
    # shellcheck disable=SC2086
    set -- ${stat##*) }
    [ "$3" = "$group" ] || continue
    if [ "$process/fd/1" -ef "$terminal" ] || [ "$process/fd/2" -ef "$terminal" ]; then
      echo "${process#/proc/}"
    fi
  done
}

# The job in front goes first, so that its shell collects it: a container may have no init that would.
hang_up() {
  shell=$(marked_shells | sed -n "s/^$1://p")
  # It may have been closed as it was starting.
  [ -n "$shell" ] || { sleep 1 && shell=$(marked_shells | sed -n "s/^$1://p"); }
  read -r stat <"/proc/${shell:-0}/stat" || return
  # shellcheck disable=SC2086
  set -- ${stat##*) }
  to_end="$(on_terminal "$6") $shell"
  if [ "$6" -gt 1 ] && [ "$6" != "$shell" ]; then
    kill -HUP "-$6"
    sleep 0.2
  fi
  kill -HUP "$shell"
  # Some ignore a hang-up, or reload at it. The runtime keeps their terminal open for ever.
  for signal in 0 0 0 0 0 TERM 0 0 0 0 0 0 0 0 0 0 0 0 0 0 KILL; do
    left=
    for pid in $to_end; do
      read -r stat <"/proc/$pid/stat" || continue
      # shellcheck disable=SC2086
      set -- ${stat##*) }
      [ "$1" != Z ] && [ "$4" = "$shell" ] && kill "-$signal" "$pid" && left=yes
    done
    [ -n "$left" ] || return
    sleep 0.2 || sleep 1
  done
}

"$@"
