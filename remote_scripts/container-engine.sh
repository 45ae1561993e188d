#!/bin/sh
# container-engine.sh RUNTIME ARGUMENT...: asks a runtime something, on the container's host.
# The first line is where its engine is, or kubectl's context. An empty one means here.
command -v "$1" >/dev/null || exit 127
endpoint=
case $1 in
  docker)
    endpoint=${DOCKER_HOST-}
    if [ -n "${DOCKER_CONTEXT-}" ] || grep -qs currentContext "${DOCKER_CONFIG:-$HOME/.docker}/config.json"; then
      endpoint=$(docker context inspect -f '{{.Endpoints.docker.Host}}') || endpoint=unknown
    fi
    ;;
  podman) endpoint=${CONTAINER_HOST:-${CONTAINER_CONNECTION-}} ;;
  kubectl)
    # With no cluster set up, it would talk to whatever has port 8080 here.
    [ -n "${KUBECONFIG-}${KUBERNETES_SERVICE_HOST-}" ] || [ -e "$HOME/.kube/config" ] ||
      [ -e /etc/rancher/k3s/k3s.yaml ] || exit 127
    case $2 in
      --context=*) endpoint=${2#*=} ;;
      *) endpoint=$(kubectl config current-context 2>/dev/null) ;;
    esac
    ;;
esac
printf '%s\n' "$endpoint"
exec "$@"
