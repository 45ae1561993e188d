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
max_processes=256
max_sockets=512
max_threads=64
max_arguments=128
grep_splits=
ttys_to_try=
reader_pids=
has_epoll=
has_hidepid=
has_x86_64_calls=

# At exit, end the background questions. The kill works only if this sh leads its process group.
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

# Ends an answer, even after noise from a start-up file's job. The client numbers its questions.
end_answer() {
  printf '\000. %s\000' "$1"
}

# A process's name may hold newlines, which would end a single read early.
read_stat() {
  stat=
  while IFS= read -r part; do stat=$stat$part; done <"/proc/$1/stat"
  [ -n "$stat" ]
}

hello() {
  say # ends whatever a start-up file has printed
  say >&3
  if [ -r "/proc/$$/task/$$/children" ]; then
    say method children
  elif [ -r "/proc/$$/stat" ]; then
    say method table
  else
    say method ps
    say_output system uname -s
  fi
  if read_stat $$; then
    [ -r /proc/1/stat ] || has_hidepid=yes
    # shellcheck disable=SC2086  # numbers only, after the name
    set -- ${stat##*) }
    # Linux gives -1 for the group in front of a process that has no terminal.
    [ "$6" != 0 ] || say system gVisor
    [ "$(uname -m)" != x86_64 ] || has_x86_64_calls=yes
  fi
  ! grep -qzHm1 '' "/proc/$$/stat" || grep_splits=yes
  say connection "${SSH_CONNECTION-}"
  say_output me id -un
  say_output names uname -n
  [ ! -r /proc/net/tcp ] || say_output names hostname -I
}

# The processes above this one, nearest first. One of them also started the panes' shells.
ancestors() {
  pid=$PPID
  for _ in 1 2 3 4 5; do
    [ "$pid" -gt 1 ] || break
    if read_stat "$pid"; then
      say "/proc/$pid/stat:$stat"
      pid=${stat##*) ? }
      pid=${pid%% *}
    elif [ -n "$has_hidepid" ]; then
      say hidden_ancestor "$pid"
      break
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

# Under `hidepid`, a child that is still listed but cannot be read is another account's.
name_hidden() {
  [ -n "$has_hidepid" ] || return
  listed=
  read -r listed <"$2/children"
  name='(hidden)'
  case " $listed " in *" $1 "*) ;; *) false ;; esac
}

# Sets $descendants to a line of "PID PARENT NAME" for each descendant, parents first.
find_descendants() {
  descendants=
  count=0
  while [ $# -gt 0 ]; do
    for thread in "/proc/$1/task/"*; do
      child_pids=
      read -r child_pids <"$thread/children"
      for child in $child_pids; do
        IFS= read -r name <"/proc/$child/comm" || name_hidden "$child" "$thread" || continue
        descendants=$descendants$newline"$child $1 $name"
        count=$((count + 1))
        [ "$count" -lt "$max_processes" ] || return
        set -- "$@" "$child"
      done
    done
    shift
  done
}

folders() {
  for pid; do folder "$pid"; done
}

# The group in front of each shell. Slow, since sh reads a byte at a time.
fronts() {
  for pid; do
    read_stat "$pid" || continue
    # shellcheck disable=SC2086  # numbers only, after the name
    set -- ${stat##*) }
    say front "$pid" "$6"
    [ "$6" = "$pid" ] || folder "$6"
  done
}

# Each shell's name, descendants and folder. It runs at every scan, so it uses only builtins.
summarize() {
  for pid; do
    IFS= read -r shell <"/proc/$pid/comm" || continue
    find_descendants "$pid"
    say shell "$pid" "$shell$descendants"
    folder "$pid"
  done
}

# All that is asked about an idle shell: counters that change whenever a process runs at all.
run_times() {
  rows=
  for pid; do
    counters=
    read -r counters <"/proc/$pid/schedstat"
    rows=$rows$counters$newline
  done
  say run_times "$rows"
}

# For a kernel that lists no children.
table() {
  say_output table grep -E '^(Name|PPid):' /proc/[0-9]*/status
}

children() {
  # `hidepid` hides a connection's sshd even from its own user, but its children still name it.
  if [ -n "$has_hidepid" ] && [ ! -r "/proc/$1/stat" ]; then
    say children "$(grep -lE "^PPid:[[:space:]]+$1\$" /proc/[0-9]*/status | tr -c 0-9 ' ')"
    return
  fi
  for thread in "/proc/$1/task/"*; do
    child_pids=
    read -r child_pids <"$thread/children"
    say children "$child_pids"
  done
}

# A count that changes when a TCP socket opens or closes, so that ports are read again.
socket_count() {
  { read -r _ && read -r _ _ used _ _ _ _ _ allocated _; } </proc/net/sockstat &&
    say sockets "$used" "$allocated"
}

# Records of the form "FILE:TEXT", which one grep can make for all if it splits at NUL.
describe() {
  pids=$*
  set --
  for pid in $pids; do
    if [ -n "$grep_splits" ]; then
      set -- "$@" "/proc/$pid/stat" "/proc/$pid/cmdline"
    elif read_stat "$pid"; then
      printf '/proc/%s/stat:%s\000/proc/%s/cmdline:' "$pid" "$stat" "$pid"
      tr '\000' '\037' <"/proc/$pid/cmdline"
      printf '\000'
    fi
  done
  [ $# -eq 0 ] || grep -zH -m "$max_arguments" '' "$@"
}

variables() {
  for pid; do
    if [ -d "/proc/$pid" ]; then
      tr '\000\n' '\n?' <"/proc/$pid/environ"
    else
      ps eww -o args= -p "$pid" | tr ' ' '\n'
    fi | say_output "variables $pid" grep -E '^(LC_VAULTERM_PANE|SSH_CONNECTION|TMUX_TMPDIR|SCREENDIR|WINDOW)='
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
      [ "$count" -lt "$max_sockets" ] || break
    done
  done
  [ $# -gt 0 ] || return
  say_output inodes ls -iL "$@"
  listening
}

# uutils' stty ignores its input, and BSD's has no -F.
tty_mode() {
  say mode "$1" "$(stty -a -F "$2" || stty -a <"$2")"
}

# Sets $wchan to where in the kernel a process or thread sleeps, or to 0. Linux on x86-64 before
# 5.16 may always say 0, and then the number of the system call tells.
read_wchan() {
  wchan=
  read -r wchan <"/proc/$1/wchan"
  [ "${wchan:=0}" = 0 ] && [ -n "$has_x86_64_calls" ] || return 0
  number=
  read -r number first _ <"/proc/$1/syscall"
  case $number in
  0 | 19) if [ -p "/proc/$1/fd/$((first))" ]; then wchan=pipe_read; else wchan=wait_woken; fi ;;
  7 | 271) wchan=do_sys_poll ;;
  23 | 270) wchan=do_select ;;
  232 | 281 | 441) wchan=do_epoll_wait ;;
  61 | 130 | 247) wchan=do_wait ;;
  35 | 230) wchan=nanosleep ;;
  43 | 288) wchan=accept ;;
  45 | 47) wchan=sk_wait ;;
  [0-9]*) wchan=elsewhere ;;
  esac
}

# Where in the kernel a shell sleeps. If the kernel hides that, the mode of its terminal.
waits_for() {
  read_wchan "$1"
  if [ "$wchan" = 0 ]; then tty_mode "$1" "$2"; else say wchan "$1" "$wchan"; fi
}

user_of() {
  # shellcheck disable=SC2046  # the third word is the owner
  set -- "$1" $(ls -ld "/proc/$1")
  say user "$1" "${4-}"
}

# A new wait channel may mean that a read began or ended. Only builtins, as it runs at every scan.
wait_channels() {
  rows=
  for pid; do
    read_wchan "$pid"
    rows=$rows$newline"$pid $wchan"
  done
  say wait_channels "$rows"
}

# Sets $wchan for a thread. The kernel says 0 both of one that runs and of another user's.
read_thread_wchan() {
  read_wchan "$1"
  [ "$wchan" = 0 ] || return
  read_stat "$1" || return
  read_wchan "$1"
  case $wchan${stat##*)} in
  '0 S'*) wchan=hidden ;;
  '0 '[RD]*) wchan=running ;;
  esac
}

# examine TTY TRY_READ PID...: where each thread sleeps. It costs a process only if one may be
# reading, or with TRY_READ, which allows for a reader that is not among them.
examine() {
  tty=$1
  try_read=$2
  shift 2
  may_read=
  for pid; do
    rows=
    count=0
    for thread in "/proc/$pid/task/"*; do
      read_thread_wchan "${thread#/proc/}"
      call=
      case $wchan in
      hidden) try_read=yes ;;
      *select* | *poll* | *wait_woken* | *tty_read*)
        read -r call <"$thread/syscall"
        may_read=yes
        case "$reader_pids " in *" $pid "*) ;; *) reader_pids="$reader_pids $pid" ;; esac
        case $wchan in
        *epoll* | *ep_poll*) has_epoll=yes ;;
        *wait_woken* | *tty_read*) [ -n "$call" ] || try_read=yes ;;
        esac
        ;;
      esac
      rows=$rows$newline"${thread##*/} $wchan $call"
      count=$((count + 1))
      [ "$count" -lt "$max_threads" ] || { try_read=yes && break; }
    done
    say threads "$pid" "$rows"
  done
  [ -z "$may_read$try_read" ] || tty_mode "$1" "$tty"
  [ -z "$try_read" ] || ttys_to_try="$ttys_to_try $tty"
}

# Call this after one or more calls of `examine`. It starts the processes that they all need.
finish_examining() {
  # A read of no bytes takes no input, and fails exactly while another read is in progress.
  # shellcheck disable=SC2016,SC2086  # perl's own variables; one word for each terminal
  [ -z "$ttys_to_try" ] || say_output reads perl -MFcntl -e 'for (@ARGV) {
    sysopen(T, $_, O_RDONLY | O_NONBLOCK | O_NOCTTY) or next;
    print defined sysread(T, $b, 0) ? "free" : $! == 11 ? "busy" : next, " $_\n" }' $ttys_to_try
  set --
  for pid in $reader_pids; do set -- "$@" "/proc/$pid/fd/"? "/proc/$pid/fd/"??; done
  [ $# -eq 0 ] || say_output descriptors ls -ldn "$@"
  set --
  for pid in ${has_epoll:+$reader_pids}; do set -- "$@" "/proc/$pid/fdinfo/"? "/proc/$pid/fdinfo/"??; done
  [ $# -eq 0 ] || say_output epolled grep -E '^tfd: +[0-9]{1,2} ' "$@"
  ttys_to_try=
  reader_pids=
  has_epoll=
}

# The functions for systems without /proc. Each takes its process ids joined by commas.
ps_fronts() {
  say_output fronts ps -o pid= -o tpgid= -o comm= -p "$1"
}

ps_table() {
  say_output table ps -A -o pid= -o ppid= -o comm=
}

ps_describe() {
  say_output described ps -ww -o pid= -o ppid= -o pgid= -o tty= -o stat= -o etime= -o args= -p "$1"
}

ps_user() {
  say_output "user $1" ps -o user= -p "$1"
}

ps_folders() {
  say_output folders lsof -nP -a -d cwd -Fpn -p "$1"
}

ps_inputs() {
  say_output inputs lsof -nP -a -d 0 -Fpn -p "$1"
}

# With no argument, the sockets of all processes.
ps_listening() {
  ! command -v lsof >/dev/null || say_output lsof lsof -nP -a -iTCP -sTCP:LISTEN -Fpun ${1:+-p "$1"}
}
