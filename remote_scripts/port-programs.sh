#!/bin/sh
# Prints each listening port, in hexadecimal, with its program's name where that can be seen.
export LC_ALL=C
if [ -r /proc/net/tcp ]; then
  { cat /proc/net/tcp /proc/net/tcp6; ls -l /proc/[0-9]*/fd; } 2>/dev/null | awk '
    $4 == "0A" { split($2, address, ":"); port["socket:[" $10 "]"] = address[2]; next }
    /^\/proc\/[0-9]+\/fd:$/ { split($0, path, "/"); file = "/proc/" path[3] "/comm"; next }
    $NF in port { if ((getline name <file) > 0) print port[$NF], name; close(file) }'
elif [ "$(uname -s)" = FreeBSD ]; then
  sockstat -46l -P tcp | awk 'NR > 1 { printf "%X %s\n", part[split($6, part, ":")], $2 }'
else
  lsof -nP -iTCP -sTCP:LISTEN -Fcn 2>/dev/null | awk '
    /^c/ { name = substr($0, 2) }
    /^n/ { printf "%X %s\n", part[split($0, part, ":")], name }'
fi
