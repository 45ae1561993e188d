#!/bin/bash
# container-relay.sh TOKEN: carries any number of TCP connections over one `exec`, which is slow to
# start. It runs in bash or in BusyBox's sh, writes no file, and ends at the end of its input.
#
# stdin has one request on each line, and stderr one answer. stdout has frames: all of a chunk but
# its first byte, that byte, a kind, the connection's number in 18 digits, and TOKEN. The kind is `b`,
# or `0` if that byte is a NUL, or `e` at the end. Writes are few, since each wakes the runtime.
export LC_ALL=C
token=$1
exec 3>&2 4<&0 2>/dev/null

has() {
  command -v "$1" >/dev/null
}

# A tool must pass on the end of its input as a half-close, which bash's /dev/tcp cannot.
nc_help=$(nc -h 2>&1)
if has socat; then tool=socat
elif [ -z "${nc_help##*BusyBox*}" ]; then tool=nc
elif perl -MSocket=getaddrinfo -e 1; then tool=perl
elif has python3; then tool=python3
elif has node; then tool=node
elif [ -z "${nc_help##*Ncat*}" ]; then tool=nc
elif [ -z "${nc_help##*Shutdown the network socket*}" ]; then tool=openbsd-nc
else tool=
fi
dd iflag=fullblock count=0 </dev/null || tool=

# shellcheck disable=SC2016  # the other languages' own variables
connect() {
  case $tool in
    socat) exec socat -t 2000000 STDIN!!STDOUT,shut-close "TCP:$3,nodelay" ;;
    nc) exec nc "$1" "$2" ;;
    openbsd-nc) exec nc -N "$1" "$2" ;;
    perl) exec perl -MSocket=:DEFAULT,getaddrinfo -e '
      (undef, $to) = getaddrinfo(@ARGV, {socktype => SOCK_STREAM});
      socket(S, $$to{family}, SOCK_STREAM, 0) && connect(S, $$to{addr}) or exit;
      setsockopt(S, 6, 1, 1); $up = $down = 1;
      while ($up || $down) {
        $r = $w = ""; vec($r, fileno S, 1) = $down;
        length $held ? vec($w, fileno S, 1) = 1 : (vec($r, 0, 1) = $up);
        select($r, $w, undef, undef) > 0 or next;
        if (vec($w, fileno S, 1)) { substr($held, 0, send(S, $held, MSG_DONTWAIT) // exit, "") }
        if (vec($r, 0, 1) && !sysread(STDIN, $held, 65536)) { $up = 0; shutdown(S, 1) }
        next unless vec($r, fileno S, 1);
        if (sysread(S, $data, 65536)) { $| = 1; print $data } else { $down = 0; close STDOUT }
      }' "$1" "$2" ;;
    python3) exec python3 -ISc 'if 1:
      import os, socket, sys, threading
      s = socket.create_connection(tuple(sys.argv[1:])); s.setsockopt(6, 1, 1)
      def up():
        for data in iter(lambda: os.read(0, 65536), b""): s.sendall(data)
        s.shutdown(socket.SHUT_WR)
      threading.Thread(target=up).start()
      with open(1, "wb") as out:
        for data in iter(lambda: s.recv(65536), b""): out.write(data); out.flush()' "$1" "$2" ;;
    node) exec node -e '
      const [, host, port] = process.argv, fs = require("fs");
      const s = require("net").connect({host, port, allowHalfOpen: true}).setNoDelay();
      process.stdin.pipe(s).pipe(process.stdout);
      s.on("end", () => process.stdout.write("", () => fs.closeSync(1)));
      ' "$1" "$2" ;;
  esac
}

# Keeps a connection's input open, as 6, and sends its own process id down it.
hold_input() {
  exec 6>&1
  read -r -d " " holder </proc/self/stat
  echo "$holder"
  read -r _ <&7
}

report_and_connect() {
  read -r holder
  read -r -d " " connector </proc/self/stat
  printf %b "$text" >"/proc/$holder/fd/6" # an empty pipe takes a short text at once
  echo "opened $number $holder $connector" >&3
  connect "$a" "$b" "$c"
}

# Waits for one byte, so that the write lock is taken only when there is something to send.
send_frames() {
  kind=
  while [ "$kind" != e ]; do
    if IFS= read -r -d "" -n 1 byte; then kind=${byte:+b}; else kind=e; fi
    read -r _ <&5
    [ "$kind" != e ] && read -r -t 0 && dd bs=65536 count=1
    printf "%s%s%018d%s" "${byte:--}" "${kind:-0}" "$number" "$token"
    echo >&5
  done
}

# signal NAME PID: only to a process of this relay, since the id may have been reused.
signal() {
  [ "/proc/$2/fd/5" -ef /proc/self/fd/5 ] && kill "-$1" "$2"
}

serve() {
  # Pipe 5 is the write lock: whoever has read its one line may write a frame. Pipe 7 stays empty.
  exec 5<>/proc/self/fd/0 <&4 4<&-
  trap : TERM
  echo "ready 0 $tool" >&3
  while read -r request number a b c text; do
    case $request in
      open)
        jobs >/dev/null # or the shell would remember each one that has ended
        hold_input | report_and_connect | send_frames &
        ;;
      data)
        # `read` takes a byte at a time, so a long text follows its line and gives only its size.
        [ -n "$c" ] || c=$(dd bs="$b" count=1 iflag=fullblock)
        {
          outcome=taken
          printf %b "$c" >"/proc/$a/fd/6" || outcome=broken
          echo "$outcome $number" >&3
        } &
        ;;
      signal) signal "$a" "$b" ;;
      listeners)
        for table in /proc/net/tcp /proc/net/tcp6; do
          sed -n -e 1d -e "/ 0A /!q" -e "s/^ *[0-9]*: \([^ ]*\).*/listener 0 \1/p" "$table"
        done | while read -r row; do echo "$row" >&3; done
        echo "listed 0" >&3
        ;;
    esac
  done
  kill -TERM "-$$"
  kill -CONT "-$$"
  wait
}

trap : TERM
trap "" PIPE
: | {
  trap : TERM
  exec 7<>/proc/self/fd/0
  echo | serve
}
