#!/bin/bash
# Hooks for bash and zsh that report each command's text, exit code and folder.
# They are joined into one short line that other shells must be able to skip, so this file
# holds no single quote and no exclamation mark, and its names are short:
#   _vto sends OSC sequences    _vtc runs before a command    _vtp runs before a prompt
#   _vtr is 1 while a command runs    _vth is the history number at the last prompt
#   _vts is the name of the shell
# In a kept session the exit code also goes out as OSC 7, which tmux remembers.
# If the history did not grow, its last entry is this command only where nothing but repeats
# is left out: "c" and "h" are in ignorespace and ignoreboth alone.
# The user's own hook must still see $? and PIPESTATUS. From 5.1, bash restores both for each
# element of PROMPT_COMMAND. Before that, `case` notes the code in _vte and disturbs neither.
# shellcheck disable=SC2016,SC2086,SC2128,SC2154,SC2178
_vto(){
  printf "\e]%s\a" "${@//[[:cntrl:]]/ }"
}
_vtc(){
  local c=${1//\\/\\\\}
  _vtr=1
  _vto "633;E;${c//;/\\x3b}" "133;C" ${VAULTERM_KEPT+"7;exit:"}
}
_vtp(){
  local s=$?
  (($#))&&s=$_vte
  ((_vtr))&&_vto "133;D;$s" ${VAULTERM_KEPT+"7;exit:$s"}
  _vtr=0 _vth=${HISTCMD-}
  _vto "1337;CurrentDir=$PWD" "133;A" "633;P;Shell=$_vts"
  return $s
}
_vtr=0
if [ "${ZSH_VERSION-}" ];then
  _vts=zsh
  precmd_functions+=(_vtp)
  preexec_functions+=(_vtc)
else
  _vts=bash
  _vtb(){
    local c
    c=$(HISTTIMEFORMAT="" history 1)
    [[ $HISTCMD = "$_vth" && ${HISTCONTROL-}${HISTIGNORE:+h} = *[ch]* ]]&&c=
    _vtc "${c#*[0-9][ *] }"
  }
  [[ $(history 1) = *_vtb* ]]&&history -d -1 2>&-
  PS0=${PS0-}"\$(_vtb 2>&-)\${PWD:0:_vtr=1,0}"
  if ((BASH_VERSINFO*99+BASH_VERSINFO[1]>495));then
    PROMPT_COMMAND=("_vtp 2>&-" "${PROMPT_COMMAND[@]}")
  else
    PROMPT_COMMAND="case \$((_vte=\$?)) in *) ${PROMPT_COMMAND-}"$(printf "\nesac;_vtp _ 2>&-")
  fi
fi
