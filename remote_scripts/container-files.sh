#!/bin/sh
# A container's files, for want of SFTP. Sent to `sh` on stdin, followed by one `call` for each
# request. It needs only what BusyBox and coreutils both have. Every path is a full one.
export LC_ALL=C TZ=UTC0
exec 3>&1

# call TOKEN FUNCTION ARGUMENT...: its output, TOKEN, its status and its stderr, and TOKEN.
call() {
  token=$1
  shift
  error_output=$("$@" 2>&1 >&3 3>&- </dev/null)
  printf '%s%s %s%s' "$token" "$?" "$error_output" "$token"
}

fail() {
  echo ": $1" >&2
  exit 1
}

hello() {
  for program in stat dd mv rm mkdir rmdir chmod readlink date tr; do
    command -v "$program" >/dev/null || fail "$program"
  done
  dd iflag=skip_bytes,fullblock oflag=seek_bytes count=0 2>/dev/null || fail 'dd that seeks by bytes'
  printf '%s %s' "$(date +%s)" "${HOME:-/}"
}

# describe MARK OPTION... PATH...
describe() {
  mark=$1
  shift
  stat -c "$mark%f %s %Y %u %g %i %z|%n" "$@"
}

entries() {
  stat "$2/" >/dev/null || exit
  { cd "$2/" 2>/dev/null && [ -r . ]; } || fail 'Permission denied'
  describe "$1" -- * .[!.]* ..?* 2>/dev/null
  [ $? -lt 126 ] || fail 'Argument list too long'
}

resolve() {
  readlink -f "$1" || fail 'No such file or directory'
}

require_free() {
  if [ -e "$1" ] || [ -L "$1" ]; then fail 'File exists'; fi
}

create() {
  require_free "$1"
  umask 077
  set -C
  true >"$1" && chmod "$2" "$1"
}

make_link() {
  require_free "$1"
  ln -s -- "$2" "$1"
}

rename() {
  require_free "$2"
  mv "$1" "$2"
}

# Reading a named pipe would never end.
get() {
  [ -f "$1" ] || [ ! -e "$1" ] || fail 'Invalid argument'
  dd if="$1" skip="$2" bs="$3" count=1 iflag=skip_bytes,fullblock
}

put() {
  [ -f "$1" ] || fail 'No such file or directory'
  printf %b "$3" | dd of="$1" seek="$2" bs=65536 oflag=seek_bytes conv=notrunc
}

require_version() {
  [ "$(stat -c %i%z "$1" | tr -cd 0-9)" = "$2" ] || fail changed
}

# rename_over DRAFT PATH VERSION MODE: prints nothing where that would change more than the contents.
rename_over() {
  if [ "$(stat -c %h "$2")" = 1 ] && chown "$(stat -c %u:%g "$2")" "$1" && chmod "$4" "$1"; then
    require_version "$2" "$3"
    mv -f "$1" "$2" && echo renamed
  fi
  :
}

# write_into DRAFT PATH VERSION: prints a line before it writes, since a failure then leaves a part.
write_into() {
  require_version "$2" "$3"
  [ -w "$2" ] || true >>"$2" || exit
  echo opened
  dd if="$1" of="$2" bs=65536
}
