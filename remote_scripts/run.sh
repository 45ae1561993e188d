#!/bin/sh
# run.sh TOKEN INPUT_BYTES FOLDER [NAME=VALUE...] -- PROGRAM [ARGUMENT...]
#
# Runs one command between two marks, on stdout and on stderr alike, so that what start-up files
# print is not taken for its output. The second mark holds the exit status. The command is ended
# when this script's stdin closes. With an empty TOKEN, the script only becomes the command.
# The FOLDER `~+` is the one that the script starts in, as in bash.
vt_token=$1 vt_size=$2 vt_folder=$3
shift 3
PATH=$PATH:/usr/bin:/bin:/usr/sbin:/sbin:/usr/local/bin:/opt/homebrew/bin
case $vt_folder in
  /*) ;;
  \~+) vt_folder=$PWD ;;
  \~ | \~/*) vt_folder=$HOME${vt_folder#?} ;;
  *) vt_folder=$HOME/$vt_folder ;;
esac

become() {
  while [ "$1" != -- ]; do
    export "${1?}"
    shift
  done
  shift
  exec "$@"
}

mark() {
  printf '\036%s%s\n' "$vt_token" "$1"
  printf '\036%s%s\n' "$vt_token" "$1" >&4
}

if [ -z "$vt_token" ]; then
  cd "$vt_folder" && become "$@"
  exit
fi

exec 3<&0 4>&2 2>/dev/null
mark
# An account without a home folder can still run commands.
cd "$vt_folder" || { [ "$vt_folder" = "$HOME" ] && cd /; } || {
  mark folder
  exit
}

# All input is read first, or a command that ignores it would hide the closing of stdin. It comes
# escaped for printf and ends with the token, so a command never starts on a part of it.
vt_input=
if [ "$vt_size" != 0 ]; then
  vt_input=$(head -c "$vt_size")
  case $vt_input in *"$vt_token") ;; *) exit ;; esac
fi

printf %b "$vt_input" 3<&- 4>&- | become "$@" 2>&4 3<&- 4>&- &
vt_job=$!
(
  trap '' TERM HUP
  read -r _
  # The whole process group, if this script leads it. TERM first, so that git removes its locks.
  kill -s TERM -- "-$$" || kill -s TERM "$vt_job" || exit
  sleep 2
  kill -s KILL -- "-$$" || kill -s KILL "$vt_job"
) <&3 >/dev/null 4>&- &
wait "$vt_job"
vt_status=$?
kill -s KILL "$!"
wait # a container may have no init to collect it
mark "$vt_status"
