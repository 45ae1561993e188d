# shellcheck shell=sh
# The demo account's ~/.profile.
PATH=$HOME/bin:$PATH
if [ -n "${BASH_VERSION-}" ]; then
  PS1='\[\e[1;35m\]demo\[\e[0m\] \[\e[34m\]\w\[\e[0m\] $ '
else
  PS1='demo $ '
fi

# The first shell that is not running a command greets.
if [ -t 0 ] && [ -z "${BASH_EXECUTION_STRING-}" ] && mkdir "$HOME/.greeted" 2>/dev/null; then
  printf '%b\n' \
    '' \
    '  \033[1mWelcome to Vaulterm.\033[0m This is a real shell, over SSH to this computer.' \
    '' \
    '  1. Type \033[1;36m./dev\033[0m to start a small web app, and watch the header.' \
    '  2. Press the button that appears, or \033[1;36mCtrl-] o\033[0m, to forward and open it.' \
    '     The forward follows the app: stop it, start it again, and reload.' \
    '  3. \033[1;36mCtrl-] e\033[0m lists the files here. Press \033[1;36me\033[0m on index.html to edit it in' \
    '     your own editor; each save is uploaded.' \
    '  4. \033[1;36mCtrl-] v\033[0m pastes a screenshot as a path. \033[1;36mCtrl-] L\033[0m lists the links.' \
    '  5. The second tab holds a stand-in agent that will ask a question.' \
    '     Answer it from here with \033[1;36mCtrl-] i\033[0m.' \
    '  6. \033[1;36mCtrl-] V\033[0m in its tab reviews the changes. \033[1;36mc\033[0m comments, and \033[1;36ms\033[0m sends.' \
    '  7. \033[1;36mCtrl-] B\033[0m starts a task in its own worktree. \033[1;36mCtrl-] E\033[0m lists them.' \
    '' \
    '  \033[2mCtrl-] q quits. This home folder is deleted when you do.\033[0m' \
    ''
fi
