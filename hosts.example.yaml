# Every key that hosts.yaml can hold. All of them are optional, and so is the file.
# A value comes from the host, else its group, else ~/.ssh/config, else the default.
# Passwords and passphrases never go here: Vaulterm asks, and can use the OS keyring.
version: 1

# A group takes every key of a host except address, group, container, via, runtime and tunnels.
groups:
  staging:
    user: deploy
    jump: bastion
    shell_integration: true

# Each alias in ~/.ssh/config is a saved host already. An entry of the same name adds to it.
hosts:
  bastion: {address: bastion.example.org}

  web:
    address: 10.0.0.5          # default: the host's name, looked up in ~/.ssh/config
    port: 22
    user: deploy               # default: your user name on this computer
    identity_file: ~/.ssh/id_ed25519   # one key, or a list of them
    group: staging
    jump: bastion              # saved hosts or user@address:port, joined by commas; or none
    shell_integration: true    # type one line that makes bash, zsh and fish report commands
    startup: cd ~/app          # typed into each new shell
    env: {LC_TEAM: web}        # the server's AcceptEnv decides which variables arrive
    keep_session: false        # shells outlive the link, in tmux; if absent, agents' tabs do
    forward_agent: false       # let the server use your SSH agent
    auto_forward: false        # forward dev servers' ports as they appear
    smart_panes: true          # false: its panes are plain terminals, with no status
    probe: true                # false: no script watches its panes from a second channel
    login: auto                # who logs in: auto, builtin or openssh
    allow_mcp: read            # what MCP clients may do here: none, read or write
    scheme: Nord               # the colour scheme of this host's panes
    tags: [eu]                 # more words for the search on the Hosts page
    tunnels:
      - name: Postgres         # default: "Port 15432"
        type: local            # listens on this computer, connects from the server
        listen: 15432          # a port, or the path of a Unix socket
        to: "localhost:5432"   # likewise
        autostart: true        # start whenever the host connects
      - name: Webhook
        type: remote           # listens on the server, connects from this computer
        listen: 9000
        to: "localhost:3000"
      - name: Proxy
        type: dynamic          # a SOCKS proxy
        listen: 1080
        bind: 127.0.0.1        # default: loopback only; "*" is every interface
      - name: Port 5173        # as "Forward and open" saves it
        listen: 5173
        to: "localhost:5173"
        follow: true           # listen only while the server listens on the destination
        owner: 1000            # the uid whose server it follows; default: the login's
        machine: deploy@10.0.0.5:22 (web1)  # the login and the machine that it was made for

  api:
    container: api-1           # in place of an address; for kubectl, NAMESPACE/POD/CONTAINER
    via: web                   # the host that runs it; default: this computer
    runtime: docker            # docker, podman or kubectl; default: the first that has it

# Text that the Command Center types into the focused pane.
snippets:
  Disk usage: df -h
  Follow the log: journalctl -f -u app
