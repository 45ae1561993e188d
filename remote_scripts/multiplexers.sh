#!/bin/sh
# multiplexers.sh [FUNCTION ARGUMENT...]: questions for the user's own tmux or screen. A history is
# read by a command. For the rest, a running probe.sh loads this file with no arguments.

max_server_seconds=3

# ask_server COMMAND...: says what it printed, if it succeeds, or else "late" if it takes too long.
# A client waits for ever on a server that is stuck, and screen's also on one that has just ended.
ask_server() {
  sleep "$max_server_seconds" &
  alarm=$!
  # Read by a job of its own: tmux's server holds the pipe, so ending the client would not close it.
  {
    text=$("$@")
    status=$?
    kill -s KILL "$alarm"
    [ "$status" != 0 ] || say printed "$text"
  } &
  job=$!
  if wait "$alarm"; then
    find_descendants "$job"
    # shellcheck disable=SC2154  # set by find_descendants
    clients=$(printf '%s\n' "$descendants" | cut -d ' ' -f 1)
    # shellcheck disable=SC2086  # numbers only
    kill -s KILL "$job" ${clients:-$(pgrep -P "$job")}
    say # ends a record that was cut short
    say late
  fi
  wait "$job"
}

tmux_program() {
  program=$(readlink "/proc/$1/exe")
  case $program in */tmux) say program "$program" ;; esac
}

# The commands for ask_server follow. They may replace the shell that runs them.

# run_tmux PROGRAM TMUX_TMPDIR ARGUMENT...
run_tmux() {
  program=$1
  export TMUX_TMPDIR="$2"
  shift 2
  exec "$program" -u "$@"
}

# run_screen SCREENDIR ARGUMENT...
run_screen() {
  [ -z "$1" ] || export SCREENDIR="$1"
  shift
  exec screen "$@"
}

# The exit status of `screen -ls` says nothing.
screen_sessions() {
  (run_screen "$1" -ls) || :
}

# screen_copy SCREENDIR SESSION WINDOW [-h]. The server writes into our pipe, so there is no file.
# The server writes later, but before it answers the question that follows.
screen_copy() {
  {
    exec 4>&1 >/dev/null
    cd /proc && read -r self _ <self/stat || exit
    # By way of our folder, so that a late server finds nothing if our number has passed to another.
    (run_screen "$1" -S "$2" -p "$3" -X -- -hardcopy ${4:+"$4"} "/proc/$self/cwd/$self/fd/4") &&
      (run_screen "$1" -S "$2" -Q @number)
    : # or sh may become that last screen, which closes the descriptor
  } | tr '\000' '\037'
  printf . # keeps the blank rows of a blank screen
}

# holders TTY PID...: the processes that have the terminal open.
holders() {
  tty=$1
  shift
  for pid; do
    for descriptor in "/proc/$pid/fd/"*; do
      # shellcheck disable=SC3013  # every sh that has /proc beside it knows -ef
      if [ "$descriptor" -ef "$tty" ]; then say holder "$pid"; fi
    done
  done
}

"$@"
