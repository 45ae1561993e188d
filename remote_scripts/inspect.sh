#!/bin/sh
# Questions about folders and processes, added to a running probe.sh when first needed.

most_seconds=8

# later NUMBER COMMAND...: answers on stderr, so that ticks go on meanwhile. Each answer is
# one short write, which keeps it apart from the others.
later() {
  (
    number=$1
    shift
    answer=$("$@" | tr -d '\000' | tr '\n' '\037' | head -c 2000)
    printf 'later %s %s\000' "$number" "$answer" >&3
  ) >/dev/null &
}

limited() {
  "$@" &
  job=$!
  (
    trap 'kill "$!"; exit' TERM
    sleep "$most_seconds" &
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
    changes=$(limited git "$@" status --porcelain --no-renames --ignore-submodules=dirty) || return
    printf '%s\n' "$(printf '%s' "$changes" | grep -c '')" "$branch" "$root"
  }
}

pull_request() {
  cd "$1" || return
  export GH_PROMPT_DISABLED=1 GH_NO_UPDATE_NOTIFIER=1 GIT_OPTIONAL_LOCKS=0
  limited gh pr view --json number,state,title --template '#{{.number}} {{.state}} {{.title}}'
}

disk_usage() {
  cd "$1" && limited du -skx .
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
  own=$(tr '\000\n' '\n?' <"/proc/$1/environ" | sed -n 's/^CLAUDE_CONFIG_DIR=//p')
  claude=${own:-$claude}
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
    say_output transcript tail -c "$3" "$transcript"
    return
  done
}

# codex_beginnings PID: how the newest session files begin. A daemon holds them, not the pane's process.
codex_beginnings() (
  own=$(tr '\000\n' '\n?' <"/proc/$1/environ" | sed -n 's/^CODEX_HOME=//p')
  cd "${own:-${CODEX_HOME:-$HOME/.codex}}/sessions" || return
  # shellcheck disable=SC2012 # the names are Codex's own, and only ls sorts by time everywhere
  ls -t ./*/*/*/rollout-*.jsonl | head -n 20 | while IFS= read -r file; do
    head -c 1000 "$file" | head -n 1 | tr -d '\n'
    echo
  done
)

codex_sessions() {
  say_output codex codex_beginnings "$1"
}
