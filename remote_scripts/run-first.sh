#!/bin/sh
# run-first.sh SHELL_COMMAND FOLDER PROGRAM [ARGUMENT...]: runs a program, then becomes a shell.
# With an empty SHELL_COMMAND, it exits with the program's status instead.
# Unless FOLDER is empty, it runs there or not at all, wherever a start-up file has gone meanwhile.
shell_command=$1
case $2 in
  '' | /*) folder=$2 ;;
  \~ | \~/*) folder=$HOME${2#?} ;;
  *) folder=$HOME/$2 ;;
esac
shift 2
if [ -n "$folder" ] && ! cd "$folder" 2>/dev/null; then
  printf 'The folder %s cannot be entered, so nothing was run.\n' "$folder"
  exit 1
fi
# Ctrl-C ends the program, not the pane.
trap : INT QUIT
(exec "$@")
status=$?
[ -n "$shell_command" ] || exit "$status"
eval "exec $shell_command"
