#!/bin/sh
# Added to a running probe.sh on FreeBSD, which has no lsof. The answers keep lsof's form.

# open_file DESCRIPTOR PIDS
open_file() {
  # shellcheck disable=SC2046  # one word for each process
  procstat -f $(echo "$2" | tr , ' ') | awk -v wanted=" $1 v " '
    (at = index($0, wanted)) && (path = index(substr($0, at), " /")) {
      print "p" $1; print "n" substr($0, at + path)
    }'
}

# sockets PIDS: of all processes if that is empty.
sockets() {
  sockstat -46l -P tcp | while read -r user _ pid _ _ address _; do
    case $pid in '' | *[!0-9]*) continue ;; esac
    case ,${1:-$pid}, in *,"$pid",*) ;; *) continue ;; esac
    # sockstat may cut a long name short, so the owner is asked of ps.
    user=$(ps -o uid= -p "$pid") && printf 'p%s\nu%s\nn%s\n' "$pid" "${user##* }" "$address"
  done
}

ps_folders() {
  say_output folders open_file cwd "$1"
}

ps_inputs() {
  say_output inputs open_file 0 "$1"
}

ps_listening() {
  say_output lsof sockets "${1-}"
}

# A process that reads a terminal sleeps in `ttyin`. What a process polls is not shown.
examine() {
  tty=$1
  shift 2
  answer=free
  for pid; do
    case $(ps -o wchan= -p "$pid") in
    *ttyin*) wchan=hidden answer=busy ;;
    *select* | *kqread* | *uwait*) wchan=hidden ;;
    *wait* | *pause*) wchan=do_wait ;;
    *) wchan=nanosleep ;;
    esac
    say threads "$pid" "$pid $wchan"
  done
  say reads "$answer $tty"
  tty_mode "$1" "$tty"
}
