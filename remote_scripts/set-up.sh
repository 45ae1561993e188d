#!/bin/sh
# set-up.sh LINE PROGRAM [ARGUMENT...]: runs the line in the user's shell, and then the program.
# In a shell of sh's family, the program inherits the variables that the line sets.
# shellcheck disable=SC2016  # text for the inner shell
printf '\033[2m$ %s\033[m\n' "$(printf %s "$1" | tr -d '\000-\037')"
case ${SHELL##*/} in
  bash | zsh | ksh | dash | ash | sh) shell=$SHELL run='eval' ;;
  *) shell=sh run='"$SHELL" -c' ;;
esac
exec "$shell" -c '
  vt_folder=$PWD vt_line=$1
  shift
  set_up() { '"$run"' "$vt_line"; }
  set_up && cd "$vt_folder" && exec "$@"
  printf "\nThe set-up line failed, so this was not started:\n%s\n" "$*"' "$shell" "$@"
