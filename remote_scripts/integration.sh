#!/bin/bash
# Hooks for bash and zsh that report each command's text, exit code and folder.
# They are joined into one short line that other shells must be able to skip, so this file
# holds no single quote and no exclamation mark, and its names are short:
#   _V sends OSC sequences    _Vc runs before a command    _Vp runs before a prompt
#   _Vi installs the hooks again, since a start-up file that is sourced may replace them
#   _Vr is 1 while a command runs    _Vh is the history number at the last prompt
# In a kept session the exit code also goes out as OSC 7, which tmux remembers.
# If the history did not grow, its last entry is this command only where nothing but repeats
# is left out: "c" and "h" are in ignorespace and ignoreboth alone.
# The user's own hook must still see $? and PIPESTATUS. From 5.1, bash restores both for each
# element of PROMPT_COMMAND. Element 0 is left to assignments of a string. An assignment of an
# array drops the empty element 99, and PS0 then puts _Vp there. It reads the result as a
# number, which is why _Vp is a variable too.
# PS0 is set last, so that a read-only PROMPT_COMMAND ends the line first: PS0 would crash bash.
# Before 5.1, `case` notes the code in _Ve and disturbs neither.
# shellcheck disable=SC1007,SC2015,SC2016,SC2034,SC2053,SC2072,SC2086,SC2128,SC2154,SC2178
# shellcheck disable=SC2192,SC2323
_V(){
  printf "\e]%s\a" "${@//[[:cntrl:]]/ }"
}
_Vc(){
  local c=${1//\\/\\\\}
  _Vr=1
  _V "633;E;${c//;/\\x3b}" 133\;C ${VAULTERM_KEPT+"7;exit:"}
}
_Vp(){
  local s=${_Ve:-$?}
  ((_Vr))&&_V "133;D;$s" ${VAULTERM_KEPT+"7;exit:$s"}
  _Vr=0 _Ve= _Vh=$HISTCMD
  _V "1337;CurrentDir=$PWD" 133\;A "633;P;Shell=$_Vs"
} 2>&-
_Vr=0 _Vp=0 _Vs=bash
if [ ${ZSH_NAME-} ];then
  _Vs=zsh
  _Vi(){
    precmd_functions[(i)_Vp]=_Vp preexec_functions[(i)_Vc]=_Vc
  }
  zshaddhistory_functions+=(_Vi)
  _Vi
else
  _Vb(){
    c=$(HISTTIMEFORMAT= history 1)
    [[ $HISTCMD = $_Vh && ${HISTCONTROL-}${HISTIGNORE:+h} = *[ch]* ]]&&c=
    _Vc "${c#*[0-9][ *] }"
  }
  [[ $(history 1) = *_Vb* ]]&&history -d -1 2>&-
  _Vi(){
    [[ ${PROMPT_COMMAND-} = case* ]]||PROMPT_COMMAND="case \${_Ve:=\$?} in *) ${PROMPT_COMMAND-}"$(printf "\nesac;_Vp;_Vi")
  }
  [[ $BASH_VERSION > 5.1 ]]&&PROMPT_COMMAND=(: _Vp "${PROMPT_COMMAND[@]}" [99]=)||_Vi
  PS0=${PS0-}"\$(_Vb 2>&-)\${PWD:0:_Vr=\${PROMPT_COMMAND[99]=_Vp}+1,0}"
fi
