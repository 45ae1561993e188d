# Hooks for fish that report each command's text, exit code and folder, as integration.sh does.
# They are joined into one line. fish keeps $status and $pipestatus across event handlers.
# fish 4 sends OSC 133 by itself, so _vtm leaves those to it.
function _vto
  printf '\e]%s\a' (string replace -ra '[[:cntrl:]]' ' ' -- $argv)
end
function _vtm
  status test-feature mark-prompt; or _vto "133;$argv"
end
function _vtc -e fish_preexec
  _vto "633;E;"(string replace -a \\ \\\\ -- $argv | string replace -a \; \\x3b | string join ' ')
  _vtm C
  set -q VAULTERM_KEPT; and _vto '7;exit:'
  set -g _vtr 1
end
function _vtd -e fish_postexec
  set -l s $status
  set -q _vtr; or return
  _vtm "D;$s"
  set -q VAULTERM_KEPT; and _vto "7;exit:$s"
end
function _vtp -e fish_prompt
  _vto "1337;CurrentDir=$PWD"
  _vtm A
  _vto '633;P;Shell=fish'
end
