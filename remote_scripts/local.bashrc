# shellcheck shell=bash disable=SC1090,SC1091
# What a local bash reads in place of ~/.bashrc: the user's own files, then the hooks.
_vaulterm_hooks=$VAULTERM_HOOKS
unset VAULTERM_HOOKS
if [ -n "${VAULTERM_LOGIN-}" ]; then
  # What a login shell reads.
  unset VAULTERM_LOGIN
  # bash gives these two only to a shell that was started with -l.
  # shellcheck disable=SC2317,SC2329
  logout() { exit "$@"; }
  trap '[ ! -r ~/.bash_logout ] || . ~/.bash_logout' EXIT
  [ ! -r /etc/profile ] || . /etc/profile
  if [ -r ~/.bash_profile ]; then
    . ~/.bash_profile
  elif [ -r ~/.bash_login ]; then
    . ~/.bash_login
  elif [ -r ~/.profile ]; then
    . ~/.profile
  fi
elif [ -r ~/.bashrc ]; then
  . ~/.bashrc
fi
eval "$_vaulterm_hooks"
unset _vaulterm_hooks
