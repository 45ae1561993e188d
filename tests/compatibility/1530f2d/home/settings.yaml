version: 1
prefix: ctrl+a
smart_panes:
  notify: false
notifications:
  finished: false
  route: bell
scheme: Gruvbox
agent_schemes:
  codex: Dracula
engine: auto
scrollback: 5000
keys:
  split.right: v
  tab.close: none
term_program: vaulterm
pull_requests: true
clipboard_write: false
local_mcp: write
