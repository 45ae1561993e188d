#!/bin/sh
# launch.sh FOLDER FIRST [NAME=VALUE...]: becomes the login shell, in FOLDER if it still exists.
# FIRST, unless empty, is a command line that the shell runs once it has read its start-up files.
folder=$1
first=$2
shift 2
unset TMUX TMUX_PANE TERM_PROGRAM TERM_PROGRAM_VERSION
for assignment; do export "${assignment?}"; done
case $folder in \~ | \~/*) folder=$HOME${folder#?} ;; esac
if [ -n "$folder" ] && ! cd -- "$folder" 2>/dev/null; then
  cd || :
  [ -n "$first" ] || echo "The pane's folder cannot be entered, so this shell is in the home folder."
fi
# The rest is as in a login. A kept shell's channel has no terminal, so sshd named none.
unset OLDPWD SHLVL
if [ -n "${VAULTERM_KEPT-}" ]; then SSH_TTY=$(tty) && export SSH_TTY; fi
export SHELL="${SHELL:-/bin/sh}"
if [ -z "$first" ]; then
  set -- "$SHELL" -l
else
  # csh takes -l only on its own.
  case $SHELL in
    *csh) set -- "$SHELL" -c "$first" ;;
    *) set -- "$SHELL" -l -i -c "$first" ;;
  esac
fi
if [ ! -t 0 ] || (: </dev/tty) 2>/dev/null; then exec "$@"; fi
# Under `su -c` (Tailscale SSH) the terminal is not ours: there would be no job control, and
# Ctrl-C would end su. util-linux's script makes one that is, and runs its command with $SHELL.
if script --version >/dev/null 2>&1; then
  line='exec env'
  for word in "SHELL=$SHELL" "$@"; do
    line="$line '$(printf %s "$word" | sed "s/'/'\\\\''/g")'"
  done
  # Only su gets the signal of a resize, so script is sent one every second.
  (while sleep 1 && kill -WINCH $$; do :; done &) </dev/null >/dev/null 2>&1
  SHELL=/bin/sh exec script -qec "$line" /dev/null
fi
stty -isig
echo "This server runs commands with no controlling terminal, so Ctrl-C and job control are off."
echo "A new tab has them."
exec "$@"
