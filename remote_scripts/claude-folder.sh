#!/bin/sh
# Prints CLAUDE_CONFIG_DIR as the user's shells have it. A mark tells it from what they print.
# Most set it only for a login or an interactive shell, and csh takes -l only on its own.

for options in -lic -ic; do
  # Not up to the end of the output, which a start-up file's job may keep open.
  # shellcheck disable=SC2016  # for the inner sh
  folder=$(
    "${SHELL:-sh}" "$options" 'sh -c '\''printf "\nvaulterm-claude:%s\n" "$CLAUDE_CONFIG_DIR"'\' \
      </dev/null 2>/dev/null | LC_ALL=C sed -n -e '/^vaulterm-claude:/{s///p;q' -e '}'
  )
  [ -z "$folder" ] || break
done
printf '\nvaulterm-claude:%s\n' "${folder:-${CLAUDE_CONFIG_DIR-}}"
