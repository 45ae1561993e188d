#!/bin/sh
# run-first.sh SHELL_COMMAND PROGRAM [ARGUMENT...]: runs a program, then becomes a shell.
shell_command=$1
shift
# Ctrl-C ends the program, not the pane.
trap : INT QUIT
(exec "$@")
eval "exec $shell_command"
