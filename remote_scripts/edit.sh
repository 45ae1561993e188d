#!/bin/sh
# edit.sh FILE LINE COLUMN: becomes the account's editor, at that place. LINE 0 leaves it to choose.
# FILE begins with / or ./, so no editor takes it for an option.
file=$1
line=$2
column=$3
editor=${VISUAL:-${EDITOR-}}
for usual in editor vim nano vi; do
  [ -z "$editor" ] && command -v "$usual" >/dev/null && editor=$usual
done
if [ -z "$editor" ]; then
  echo "No editor is installed here. Install one, or name it in \$EDITOR."
  exit 1
fi
name=${editor%% *}
[ -x "$editor" ] && name=$editor
case $line:${name##*/} in
  0:*) set -- "$file" ;;
  *:vim | *:nvim | *:vim.basic | *:vim.nox) set -- "+call cursor($line,$column)" "$file" ;;
  *:nano) set -- "+$line,$column" "$file" ;;
  *:emacs | *:emacsclient | *:kak | *:micro) set -- "+$line:$column" "$file" ;;
  *:hx | *:helix | *:subl | *:zed) set -- "$file:$line:$column" ;;
  *:code | *:codium | *:cursor) set -- --goto "$file:$line:$column" ;;
  *) set -- "+$line" "$file" ;;
esac
[ -f "$editor" ] && case $editor in /*) exec "$editor" "$@" ;; esac
# As for git, the variable is a command line.
eval "$editor \"\$@\""
