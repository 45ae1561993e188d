#!/bin/sh
# Claude Code runs this for its hooks, with the hook's JSON on standard input:
#     agent-hook.sh waiting|done|failed|working
# It tells Vaulterm through the terminal. `vaulterm hooks uninstall --host NAME` removes it.
#
# A hook has no terminal, so it asks Claude Code to write the sequence. Claude Code lets only
# titles, notifications and progress through, which rules out a status report (OSC 7501).

export LC_ALL=C
input=$(tr -d '\r\n')

# A string's value up to its first backslash: what is left is safe in JSON and in a sequence.
field() {
    printf '%s\n' "$input" |
        sed -n 's/.*[{,][[:space:]]*"'"$1"'"[[:space:]]*:[[:space:]]*"\([^"\\]*\).*/\1/p' |
        tr -d '\000-\037\177'
}

# The arguments are the bodies of OSC sequences.
emit() {
    printf '{"terminalSequence": "'
    printf '\\u001b]%s\\u0007' "$@"
    printf '"}\n'
}

# Ends the progress that `working` began, and says why.
notify() {
    emit '9;4;0' "777;notify;Claude Code;$1"
}

finished() {
    notify 'Claude is waiting for your input'
}

# Strings may hold brackets, so they go first. A task that has ended is marked with "!".
has_running_task() {
    printf '%s\n' "$input" | tr -d ' \t' | sed -E -e 's/\\.//g' \
        -e '/[{,]"background_tasks":\[/!d' -e 's/.*[{,]"background_tasks":\[//' \
        -e 's/"status":"(running|pending)"//g' -e 's/"status":/!/g' -e 's/"[^"]*"//g' \
        -e 's/\[[^][]*\]//g' -e 's/\].*//' -e 's/:[{][^{}]*[}]//g' -e 's/[{][^{}]*![^{}]*[}]//g' |
        { read -r tasks && [ "$tasks" != "${tasks#*\{}" ]; }
}

# Paused progress tells Vaulterm that the turn goes on, whatever Claude Code's title says next.
stopped() {
    if has_running_task; then emit '9;4;4' '9;4;3'; else finished; fi
}

short_field() {
    message=$(field "$1")
    [ "${#message}" -le 500 ] || message=
}

failed() {
    short_field last_assistant_message
    notify "Claude stopped on an error${message:+: $message}"
}

notification() {
    short_field message
    case "$(field notification_type):$message" in
    idle_prompt:* | :*'waiting for your input'*) finished ;;
    auth_success:*) ;;
    *:*'waiting for your input'* | *:) notify "Claude needs your answer" ;;
    *:*'needs your'*) notify "$message" ;;
    *) notify "Claude needs your answer: $message" ;;
    esac
}

case ${1-} in
working) emit '9;4;3' ;;
done) stopped ;;
failed) failed ;;
waiting) notification ;;
esac 2>/dev/null
exit 0
