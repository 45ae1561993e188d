#!/bin/sh
# The probe: sent to `sh` on stdin, followed by one line for each question. It only reads,
# keeps no file, and ends at the end of its input.
#
# An answer is a run of records, "KIND TEXT" ended by NUL. No variable can hold a NUL, and
# other output passes through tr, so no name can end a record or begin one.

LC_ALL=C
PATH=$PATH:/usr/bin:/bin:/usr/sbin:/sbin:/usr/local/bin:/opt/homebrew/bin
export LC_ALL PATH
unset CDPATH TMUX TMUX_PANE
cd / || exit
exec 3>&2 2>/dev/null
newline='
'
most_processes=256
most_sockets=512

# Reaches only questions still running in the background, and only if we lead their group.
trap 'trap "" TERM; kill -s TERM -- "-$$"' EXIT
trap exit HUP PIPE

say() {
  printf '%s\000' "$*"
}

# say_output KIND COMMAND...
say_output() {
  printf '%s ' "$1"
  shift
  "$@" | tr '\000' '\037'
  printf '\000'
}

# Ends an answer. The client numbers its questions.
over() {
  say . "$1"
}

# A process's name may hold newlines, which would end a single read early.
read_stat() {
  stat=
  while IFS= read -r part; do stat=$stat$part; done <"/proc/$1/stat"
  [ -n "$stat" ]
}

hello() {
  if [ -r "/proc/$$/task/$$/children" ]; then
    say method children
  elif [ -r "/proc/$$/stat" ]; then
    say method table
  else
    say method ps
  fi
  say connection "${SSH_CONNECTION-}"
  say_output names uname -n
  [ ! -r /proc/net/tcp ] || say_output names hostname -I
}

# The processes above this one, nearest first. One of them also started the panes' shells.
ancestors() {
  pid=$PPID
  for _ in 1 2 3 4 5; do
    [ "$pid" -gt 1 ] || break
    if read_stat "$pid"; then
      say stat "$stat"
      pid=${stat##*) ? }
      pid=${pid%% *}
    else
      ps_describe "$pid"
      pid=$(($(ps -o ppid= -p "$pid") + 0))
    fi
  done
}

folder() {
  cd -P "/proc/$1/cwd" && say cwd "$1" "$PWD"
  cd / || exit
}

# Sets $family to a line of "PID PARENT NAME" for each descendant, parents first.
find_family() {
  family=
  count=0
  while [ $# -gt 0 ]; do
    for thread in "/proc/$1/task/"*; do
      kids=
      read -r kids <"$thread/children"
      for kid in $kids; do
        IFS= read -r name <"/proc/$kid/comm" || continue
        family=$family$newline"$kid $1 $name"
        count=$((count + 1))
        [ "$count" -lt "$most_processes" ] || return
        set -- "$@" "$kid"
      done
    done
    shift
  done
}

front() {
  read_stat "$1" || return
  # shellcheck disable=SC2086  # numbers only, after the name
  set -- "$1" ${stat##*) }
  say front "$1" "$7"
  [ "$7" = "$1" ] || folder "$7"
}

# Every tick, builtins only. A shell without children must itself be in front.
glance() {
  for pid; do
    IFS= read -r shell <"/proc/$pid/comm" || continue
    find_family "$pid"
    say shell "$pid" "$shell$family"
    folder "$pid"
    [ -z "$family" ] || front "$pid"
  done
}

# The same where the kernel lists no children: the client then asks for `table` as needed.
glance_alone() {
  for pid; do
    IFS= read -r shell <"/proc/$pid/comm" || continue
    say shell "$pid" "$shell"
    folder "$pid"
    front "$pid"
  done
}

table() {
  say_output table grep -E '^(Name|PPid):' /proc/[0-9]*/status
}

children() {
  for thread in "/proc/$1/task/"*; do
    kids=
    read -r kids <"$thread/children"
    say children "$kids"
  done
}

# Changes when a TCP socket opens or closes, which is when ports are worth a new look.
socket_count() {
  { read -r _ && read -r _ _ used _ _ _ _ _ allocated _; } </proc/net/sockstat &&
    say sockets "$used" "$allocated"
}

describe() {
  for pid; do
    read_stat "$pid" || continue
    say stat "$stat"
    printf 'argv %s ' "$pid"
    tr '\000' '\037' <"/proc/$pid/cmdline"
    printf '\000'
  done
}

variables() {
  for pid; do
    if [ -d "/proc/$pid" ]; then
      tr '\000\n' '\n?' <"/proc/$pid/environ"
    else
      ps eww -o args= -p "$pid" | tr ' ' '\n'
    fi | say_output "variables $pid" grep -E '^(LC_VAULTERM_PANE|SSH_CONNECTION|TMUX_TMPDIR)='
  done
}

# Listening sockets come first, so the rest of a busy server's table is never read.
listening() {
  for list in /proc/net/tcp /proc/net/tcp6; do
    say_output listening sed -n -e 1d -e '/ 0A /!q' -e p "$list"
  done
}

socket_inodes() {
  pids=$*
  set --
  for pid in $pids; do
    count=0
    for descriptor in "/proc/$pid/fd/"*; do
      [ -S "$descriptor" ] || continue
      set -- "$@" "$descriptor"
      count=$((count + 1))
      [ "$count" -lt "$most_sockets" ] || break
    done
  done
  [ $# -gt 0 ] || return
  say_output inodes ls -iL "$@"
  listening
}

tty_mode() {
  say mode "$1" "$(stty -a <"$2")"
}

# Where in the kernel a shell sleeps. If that is not told, the mode of its terminal.
waits_for() {
  place=
  read -r place <"/proc/$1/wchan"
  if [ "${place:-0}" = 0 ]; then tty_mode "$1" "$2"; else say wchan "$1" "$place"; fi
}

# Without /proc. Each takes its process ids joined by commas.
ps_glance() {
  say_output fronts ps -o pid= -o tpgid= -o comm= -p "$1"
}

ps_table() {
  say_output table ps -A -o pid= -o ppid= -o comm=
}

ps_describe() {
  say_output described ps -ww -o pid= -o ppid= -o pgid= -o tty= -o stat= -o etime= -o args= -p "$1"
}

ps_folders() {
  say_output folders lsof -nP -a -d cwd -Fpn -p "$1"
}

ps_listening() {
  say_output listening lsof -nP -a -iTCP -sTCP:LISTEN -Fpn ${1:+-p "$1"}
}

tmux_program() {
  program=$(readlink "/proc/$1/exe")
  case $program in */tmux) say program "$program" ;; esac
}

# run_tmux PROGRAM TMUX_TMPDIR ARGUMENT...
run_tmux() {
  program=$1
  sockets=$2
  shift 2
  text=$(TMUX_TMPDIR=$sockets "$program" -u "$@") && say tmux "$text"
}
