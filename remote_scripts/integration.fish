# Hooks for fish that report each command's text, exit code and folder, as integration.sh does.
# They are joined into one line. fish keeps $status and $pipestatus across event handlers.
function _vto
  printf '\e]%s\a' (string replace -ra '[[:cntrl:]]' ' ' -- $argv)
end
function _vtc -e fish_preexec
  _vto "633;E;"(string replace -a \\ \\\\ -- $argv | string replace -a \; \\x3b | string join ' ') '133;C'
  set -q VAULTERM_KEPT; and _vto '7;exit:'
  set -g _vtr 1
end
function _vtd -e fish_postexec
  set -l s $status
  set -q _vtr; or return
  _vto "133;D;$s"
  set -q VAULTERM_KEPT; and _vto "7;exit:$s"
end
function _vtp -e fish_prompt
  _vto "1337;CurrentDir=$PWD" '133;A' '633;P;Shell=fish'
end
