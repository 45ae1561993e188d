version: 1
prefix: ctrl+a
smart_panes:
  notify: false
notifications:
  finished: false
  route: bell
  command: ["true", "--urgent"]
  title_badge: false
scheme: Gruvbox
agent_schemes:
  codex: Dracula
scrollback: 5000
keys:
  split.right: v
  tab.close: none
term_program: vaulterm
pull_requests: true
clipboard_write: false
local_mcp: write
sidebar: true
predict_echo: "off"
background: false
