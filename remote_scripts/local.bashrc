# shellcheck shell=bash
# What a local bash reads in place of ~/.bashrc: that file, then the hooks.
_vaulterm_hooks=$VAULTERM_HOOKS
unset VAULTERM_HOOKS
# shellcheck source=/dev/null
[ ! -r ~/.bashrc ] || . ~/.bashrc
eval "$_vaulterm_hooks"
unset _vaulterm_hooks
