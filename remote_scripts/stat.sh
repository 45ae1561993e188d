#!/bin/sh
# stat.sh MARK [FOLDER]
#
# Describes each entry of FOLDER, or else each NUL-ended path on stdin, without following links.
# A record is MARK, the inode and the modification time, "|", the change time, "|" and the path.
vt_mark=$1 vt_folder=${2-}
if stat -c %i / >/dev/null 2>&1; then
  set -- stat -c "$vt_mark%i %y|%z|%n" --
elif stat -f %i / >/dev/null 2>&1; then
  set -- stat -f "$vt_mark%i %Fm|%Fc|%N" --
else
  exit 127
fi
if [ -n "$vt_folder" ]; then
  find "$vt_folder" -mindepth 1 -maxdepth 1 -exec "$@" {} +
else
  xargs -0 "$@"
fi
exit 0
