#!/bin/sh
# keep.sh NAME TOKEN COLUMNS ROWS HISTORY COMMAND [CONTAINER]: joins the kept session NAME in tmux's
# control mode. If it is not there, starts it with COMMAND, unless that is empty. TOKEN, which is
# PANE.NUMBER and counts a pane's joins, begins each line that this script says itself.
unset TMUX TMUX_PANE
tmux=$(PATH=$PATH:/usr/local/bin:/opt/homebrew/bin:$HOME/.local/bin && command -v tmux)
name=$1
token=$2
folder=${TMUX_TMPDIR:-/tmp}/tmux-$(id -u)
socket=$folder/vaulterm-$name
agent=$folder/agent-$name

say() (
  printf '\n%s %s\n' "$token" "$*"
)

# A server for each session, so that a crash of tmux ends only one.
private_tmux() {
  "$tmux" -L "vaulterm-$name" -f /dev/null -u "$@"
}

# Sets $found to yes, no or unsure, and $answer to the last viewer or to tmux's complaint.
find_session() {
  # A server that is ending refuses new clients until its last client has gone.
  for pause in 0 0.05 0.5 1 1 2 2 2; do
    [ $pause = 0 ] || sleep $pause 2>/dev/null
    found=yes
    answer=$(private_tmux has-session -t "=$name" \; show-options -gqv @viewer 2>&1) && return
    found=no
    case $answer in
      'no server running'* | *'No such file'* | *'find session'* | 'no current'*) return ;;
      *'server exited'* | *'lost server'*) ;;
      *) break ;;
    esac
  done
  found=unsure
}

# tmux leaves its socket behind.
remove_stale_socket() {
  find_session
  case $found$answer in 'nono server running'*) rm -f "$socket" "$agent" ;; esac
}

# Ends the clients that fit a format. One whose output is not being read never ends by itself.
kill_clients() {
  for _ in 1 2 3 4 5 6 7 8 9; do
    pids=$(private_tmux list-clients -F "#{?$1,#{client_pid},}" 2>/dev/null)
    [ -n "$pids" ] || return
    for pid in $pids; do kill -KILL "$pid" 2>/dev/null; done
  done
}

# tmux 3.7 does not list a client that is waiting to leave, and one that is ending lists none.
kill_own_client() {
  # shellcheck disable=SC2009
  ps -A -ww -o pid= -o args= 2>/dev/null | grep " -C wait-fo[r] $token " |
    while read -r pid _; do kill -KILL "$pid" 2>/dev/null; done
}

case $([ -z "$tmux" ] || "$tmux" -V) in
  '') unusable=missing ;;
  'tmux '[12].* | 'tmux 3.'[01] | 'tmux 3.'[01][a-z]) unusable=old ;;
  *) unusable= ;;
esac
if [ -n "$unusable" ]; then
  if [ -S "$socket" ]; then say trouble "tmux is $unusable"; else say "$unusable"; fi
  exit
fi

find_session
case $found in
  unsure) say trouble "$answer"; exit ;;
  no) [ -n "$6" ] || { say gone; remove_stale_socket; exit; } ;;
  # A stalled link can deliver a join after the one that replaced it.
  yes) answer=${answer% *}; [ "${answer%.*}" = "${token%.*}" ] && [ "${answer#*.}" -gt "${token#*.}" ] && exit ;;
esac

# If the channel has closed meanwhile, this must neither start a shell nor displace a viewer.
if [ $found = yes ]; then say resumed; else say fresh; fi || exit

# The shell reaches a forwarded agent through a link, which each login points at its own.
rm -f "$agent"
[ -n "${SSH_AUTH_SOCK-}" ] && ln -s "$SSH_AUTH_SOCK" "$agent" && export SSH_AUTH_SOCK="$agent"

if [ $found = yes ]; then
  private_tmux set-option -g @viewer "$token 0" 2>/dev/null
  # Before 3.7, tmux crashes if a client leaves or pastes while a control client is joining.
  kill_clients client_control_mode
  set -- refresh-client -A %0:pause \;
else
  # The shell starts only once the client is attached. A dead pane stays until its exit code is
  # read. Its window is renamed to announce that, by run-shell since a hook notifies no client.
  # shellcheck disable=SC2016
  answer=$(private_tmux start-server \; \
    set-option -g default-terminal xterm-256color \; \
    set-option -g history-limit "$5" \; \
    set-option -g status off \; \
    set-option -g @container "${7-}" \; \
    set-option -g @viewer "$token 0" \; \
    set-option -gw remain-on-exit on \; \
    set-option -gwq remain-on-exit-format '' \; \
    set-option -gwq scroll-on-clear off \; \
    set-hook -g pane-died "run-shell -b '\"$tmux\" rename-window -t #{pane_id} ended || :'" \; \
    new-session -d -s "$name" -n shell -x "$3" -y "$4" \
    sh -c '"$0" wait-for watched; eval "$1"' "$tmux" "$6" 2>&1 </dev/null) ||
    { say failed "$answer"; exit; }
  set --
fi

# A pipeline of three, each holding the next one's input open:
# 1. Our input. At its end the client is killed, though not while the other may be joining.
# 2. The client, which writes straight to the channel: each pipe is a queue in front of Ctrl-C.
# 3. A client that takes no output. tmux stops reading a program while all its clients are
#    behind, so without it a laptop that fell asleep would halt a build.
exec 3>&1
{
  sleep 1 &
  cat
  wait
  kill_clients "#{==:#{@viewer},$token #{client_pid}}"
  kill_own_client
} 3>&- | {
  private_tmux -N -C wait-for "$token" \; \
    attach-session -f pause-after=1 -t "=$name" \; "$@" \
    set-option -gF @viewer "$token #{client_pid}" \; \
    set-hook -g alert-bell 'set-option -g @rang 1' \; \
    display-message -p '#{pane_id} #{pane_pid}' \; \
    wait-for -S watched >&3 2>/dev/null 3>&-
  find_session
  if [ $found = no ]; then say gone; else say left "${answer% *}"; fi >&2
} 4>&1 | private_tmux -N -C attach-session -d -f no-output -t "=$name" \; \
  wait-for -S "$token" >/dev/null 2>&1 3>&-
remove_stale_socket
