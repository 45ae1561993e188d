#!/bin/sh
# container-shell.sh MARK COLUMNS ROWS FOLDER SHELL [NAME=VALUE...] -- [ARGUMENT...]
# Becomes the container's shell. It is no login shell, whose profile would replace the image's PATH.
export VAULTERM_SHELL="$1:$$"
# `exec env -i` drops that mark, but not a deleted file of the same name that is held open.
mark=/dev/shm/VAULTERM_SHELL=$VAULTERM_SHELL
{ command exec 9>"$mark" && rm "$mark"; } 2>/dev/null
# docker and kubectl send the size only after the start.
[ "$(stty size 2>/dev/null)" = "$3 $2" ] || stty cols "$2" rows "$3" 2>/dev/null
folder=$4 wanted=$5
shift 5
while [ "$1" != -- ]; do
  export "${1?}"
  shift
done
shift
case $folder in \~ | \~/*) folder=$HOME${folder#?} ;; esac
if [ -n "$folder" ] && ! cd -- "$folder" 2>/dev/null && [ $# = 0 ]; then
  echo "The folder of this pane cannot be entered, so this shell is in $PWD."
fi
uid=$(id -u 2>/dev/null) listed=
[ ! -r /etc/passwd ] || while IFS=: read -r _ _ id _ _ _ shell; do
  [ "$id" != "$uid" ] || listed=${listed:-$shell}
done </etc/passwd
for shell in "$wanted" "${SHELL-}" "$listed" bash sh; do
  case $shell in "" | */nologin | */false) continue ;; esac
  shell=$(command -v "$shell") && [ -x "$shell" ] && break
done
unset OLDPWD SHLVL
export SHELL="$shell"
exec "$shell" "$@"
