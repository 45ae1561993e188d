#!/bin/sh
# inspect.sh [FUNCTION ARGUMENT...]: questions about folders and processes. A transcript is read by a
# command. For the rest, a running probe.sh loads this file with no arguments.

max_seconds=8

# in_background NUMBER COMMAND...: answers on stderr, so that the probe goes on meanwhile. Each
# answer is one short write, which keeps it apart from the others.
in_background() {
  (
    number=$1
    shift
    answer=$("$@" | tr -d '\000' | tr '\n' '\037' | head -c 2000)
    printf 'later %s %s\000' "$number" "$answer" >&3
  ) >/dev/null &
}

with_time_limit() {
  "$@" &
  job=$!
  (
    trap 'kill "$!"; exit' TERM
    sleep "$max_seconds" &
    wait && kill "$job"
  ) >/dev/null &
  wait "$job"
  status=$?
  kill "$!"
  return "$status"
}

# A repository's own configuration can name programs for git to run. None of them may.
checkout() {
  cd "$1" || return
  export GIT_OPTIONAL_LOCKS=0 GIT_NO_LAZY_FETCH=1 GIT_ALLOW_PROTOCOL=none
  root=$(git rev-parse --show-toplevel) || return
  branch=$(git symbolic-ref --short -q HEAD || git rev-parse --short HEAD)
  set -- -c core.fsmonitor= -c core.hooksPath=/dev/null
  git config --name-only --get-regexp '^filter\.' | {
    while IFS= read -r key; do
      case $key in *=*) return ;; esac
      set -- "$@" -c "$key="
    done
    changes=$(with_time_limit git "$@" status --porcelain -uall --ignore-submodules=dirty) || return
    printf '%s\n' "$(printf '%s' "$changes" | grep -c '')" "$branch" "$root"
  }
}

branch() {
  cd "$1" && { git symbolic-ref --short -q HEAD || git rev-parse --short HEAD; } 2>/dev/null
}

pull_request() {
  cd "$1" || return
  export GH_PROMPT_DISABLED=1 GH_NO_UPDATE_NOTIFIER=1 GIT_OPTIONAL_LOCKS=0
  with_time_limit gh pr view --json number,state,title --template '#{{.number}} {{.state}} {{.title}}'
}

disk_usage() {
  cd "$1" && with_time_limit du -skx .
}

read_uid() {
  uid=
  while read -r key _ uid _; do
    [ "$key" != Uid: ] || return 0
  done <"/proc/$1/status"
  return 1
}

# What is mounted where, without the numbers that differ between namespaces.
mounts() {
  cut -d ' ' -f 3-5 "/proc/$1/mountinfo" | sort | cksum
}

# How each process differs from this one. The links under ns/ would be hidden for another
# account's process, but its mounts and the inodes under net/ are not.
surroundings() {
  read_uid "$$"
  own_uid=$uid
  read -r own_mount <"/proc/$$/mountinfo"
  pids=$*
  set --
  for pid in $pids; do
    mount=
    read -r mount <"/proc/$pid/mountinfo"
    [ "$mount" = "$own_mount" ] || [ "$(mounts "$pid")" = "$(mounts "$$")" ] || say other_files "$pid"
    # shellcheck disable=SC3013  # every sh on Linux has -ef
    [ ! -e "/proc/$$/net/dev" ] || [ "/proc/$pid/net/dev" -ef "/proc/$$/net/dev" ] || say other_network "$pid"
    # Last, so that a process that ended meanwhile is left out. A zombie has no net/.
    [ -e "/proc/$pid/net/dev" ] || [ ! -e "/proc/$$/net/dev" ] || continue
    read_uid "$pid" || continue
    if [ "$uid" = "$own_uid" ]; then say account "$pid"; else say account "$pid" "$(id -un "$uid" || echo "$uid")"; fi
    set -- "$@" "/proc/$pid/exe" "/proc/$pid/fd/0"
  done
  [ $# -eq 0 ] || say_output links env QUOTING_STYLE=literal ls -ldn "$@"
}

usage() {
  say_output usage ps -ww -o pid= -o pcpu= -o rss= -o args= -p "$1"
}

# BusyBox's ps knows neither -p nor pcpu.
usage_from_proc() {
  read -r uptime _ </proc/uptime
  say clock "$uptime" "$(getconf CLK_TCK || echo 100)" "$(getconf PAGESIZE || echo 4096)"
  describe "$@"
}

claude_folder() {
  claude=${CLAUDE_CONFIG_DIR:-$HOME/.claude}
  from_process=$(tr '\000\n' '\n?' <"/proc/$1/environ" | sed -n 's/^CLAUDE_CONFIG_DIR=//p')
  claude=${from_process:-$claude}
}

claude_session() {
  for pid; do
    claude_folder "$pid"
    [ -f "$claude/sessions/$pid.json" ] || continue
    say_output "session $pid" head -c 16384 "$claude/sessions/$pid.json"
    return
  done
}

# claude_transcript PID SESSION BYTES
claude_transcript() {
  claude_folder "$1"
  for transcript in "$claude/projects/"*"/$2.jsonl"; do
    [ -f "$transcript" ] || continue
    tail -c "$3" "$transcript"
    return
  done
}

"$@"
