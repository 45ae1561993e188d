#!/bin/sh
# detach.sh: runs the script on its stdin to the end, even if the link is cut meanwhile.
# The script gets a private folder in $scratch, and its output is passed on when it is over.
scratch=$(mktemp -d) && cat >"$scratch/script" || exit

# shellcheck disable=SC2016  # for the inner sh
set -- sh -c '
  scratch=$1
  (. "$scratch/script") </dev/null >"$scratch/out" 2>"$scratch/err"
  status=$?
  trap "" PIPE
  tail -c 60000 "$scratch/err" >&2
  cat "$scratch/out"
  rm -rf "$scratch"
  exit "$status"' sh "$scratch"

# A cut link ends this process group. macOS has no setsid, and dash no job control without a tty.
if command -v setsid >/dev/null; then set -- setsid "$@"; else set -m; fi
"$@" &
wait "$!"
