#!/bin/sh
# Questions about ports and who owns them, added to a running probe.sh. They only read.

login_uid=$(id -u </dev/null)

port_table() {
  say uid "$login_uid"
  if [ -r /proc/net/tcp ]; then
    listening
  else
    ps_listening
  fi
}

# Every socket with this port, in hexadecimal, at its own end. It reads the whole table.
port_sockets() {
  say_output sockets grep -hE "^ *[0-9]+: [0-9A-F]+:$1 " /proc/net/tcp /proc/net/tcp6
}

# copy_environment PID FOLDER: a process's variables and folder choose its container engine.
copy_environment() {
  if [ -d /proc/self ]; then
    cd "/proc/$1/cwd" && cd -P . && variables=$(tr '\000\n' '\n ' <"/proc/$1/environ") || exit
    unset DOCKER_HOST DOCKER_CONTEXT CONTAINER_HOST CONTAINER_CONNECTION
    set -f
    IFS=${newline?}
    for variable in $variables; do command export "${variable?}"; done
  else
    cd "$2" || exit
  fi
}

# engine_says PID FOLDER COMMAND...
engine_says() {
  copy_environment "$1" "$2"
  shift 2
  exec "$@"
}

# engine_endpoint PID FOLDER DOCKER CONTEXT: where the engine is. Nothing means here.
engine_endpoint() {
  copy_environment "$1" "$2"
  context=${4:-${DOCKER_CONTEXT-}}
  endpoint=${DOCKER_HOST:-${CONTAINER_HOST:-${CONTAINER_CONNECTION-}}}
  if [ -z "$3" ] || { [ -z "$context" ] && [ -n "$endpoint" ]; }; then
    echo "$endpoint"
  elif [ -n "$context" ] || grep -qs currentContext "${DOCKER_CONFIG:-$HOME/.docker}/config.json"; then
    exec "$3" context inspect -f '{{.Endpoints.docker.Host}}' ${context:+"$context"}
  fi
}

# Adds a last line, which shows that the answer is whole. with_time_limit is in inspect.sh.
with_end_mark() {
  with_time_limit "$@" && printf '\n.\n'
}
