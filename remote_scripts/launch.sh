#!/bin/sh
# launch.sh FOLDER FIRST [NAME=VALUE...]: becomes the login shell, in FOLDER if it still exists.
# FIRST, unless empty, is a command line that the shell runs once it has read its start-up files.
folder=$1
first=$2
shift 2
unset TMUX TMUX_PANE TERM_PROGRAM_VERSION
for assignment; do export "${assignment?}"; done
case $folder in
  '') ;;
  \~ | \~/*) cd "$HOME${folder#?}" 2>/dev/null || cd || : ;;
  *) cd -- "$folder" 2>/dev/null || cd || : ;;
esac
export SHELL="${SHELL:-/bin/sh}"
[ -n "$first" ] || exec "$SHELL" -l
# csh takes -l only on its own.
case $SHELL in *csh) exec "$SHELL" -c "$first" ;; esac
exec "$SHELL" -l -i -c "$first"
