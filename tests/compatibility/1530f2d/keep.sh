#!/bin/sh
# keep.sh NAME COLUMNS ROWS VARIABLES COMMAND: joins the kept session NAME in tmux's control
# mode. If it is not there, starts it with COMMAND, unless that is empty. VARIABLES names what
# a new session takes from this login, since the tmux server remembers only its first.
unset TMUX TMUX_PANE
tmux=$(PATH=$PATH:/usr/local/bin:/opt/homebrew/bin:$HOME/.local/bin && command -v tmux)
name=$1

say() {
  printf '\nvaulterm-kept %s\n' "$1"
}

# A server for each session. tmux crashes if it tells its control clients of one session's
# change while another client is still joining, which would end every session that it holds.
server=vaulterm-$name

private_tmux() {
  "$tmux" -L "$server" -f /dev/null -u "$@"
}

# tmux leaves its socket behind.
tidy() {
  case $(private_tmux has-session 2>&1) in
    'no server running'*) rm -f "${TMUX_TMPDIR:-/tmp}/tmux-$(id -u)/$server" ;;
  esac
}

case $([ -z "$tmux" ] || "$tmux" -V) in
  '') say missing && exit ;;
  'tmux '[12].* | 'tmux 3.'[01] | 'tmux 3.'[01][a-z]) say old && exit ;;
esac
if private_tmux has-session -t "=$name" 2>/dev/null; then
  say resumed
  set -- attach-session -d -t "=$name"
elif [ -z "$5" ]; then
  say gone
  tidy
  exit
else
  say fresh
  # A dead pane stays until its exit code has been read. Renaming its window announces it,
  # but only from outside the hook: tmux tells clients nothing of what a hook does.
  set -- start-server \; \
    set-option -g default-terminal xterm-256color \; \
    set-option -g history-limit 10000 \; \
    set-option -g status off \; \
    set-option -g update-environment "$4" \; \
    set-option -gw remain-on-exit on \; \
    set-option -gwq remain-on-exit-format '' \; \
    set-option -gwq scroll-on-clear off \; \
    set-hook -g pane-died "run-shell -b '\"$tmux\" rename-window -t #{pane_id} ended || :'" \; \
    new-session -s "$name" -n shell -x "$2" -y "$3" "$5"
fi

# tmux stops reading a program's output while all its clients are behind, so a laptop that fell
# asleep would halt a build. A second client that takes no output is never behind. It ends with
# the first, which holds its input open.
exec 3>&1
{
  # A client whose output can no longer be written would never exit, so the rest is drained.
  private_tmux -C "$@" 3>&- | {
    cat >&3
    cat >/dev/null
  }
  :
} | {
  sleep 1
  private_tmux -N -C attach-session -E -f no-output -t "=$name"
} >/dev/null 2>&1 3>&-
tidy
