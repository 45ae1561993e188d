# A local zsh starts with ZDOTDIR here. It is put back at once, so zsh goes on to read the
# user's own files, and the hooks are added at the first prompt, after all of them.
if [[ -n ${VAULTERM_ZDOTDIR-} ]]; then ZDOTDIR=$VAULTERM_ZDOTDIR; else unset ZDOTDIR; fi
_vaulterm_hooks=$VAULTERM_HOOKS
unset VAULTERM_HOOKS VAULTERM_ZDOTDIR
[[ ! -r ${ZDOTDIR:-$HOME}/.zshenv ]] || source "${ZDOTDIR:-$HOME}/.zshenv"

_vaulterm_install() {
  precmd_functions=(${precmd_functions:#_vaulterm_install})
  eval "$_vaulterm_hooks"
  unset _vaulterm_hooks
  unfunction _vaulterm_install
  _Vp
}
precmd_functions+=(_vaulterm_install)
