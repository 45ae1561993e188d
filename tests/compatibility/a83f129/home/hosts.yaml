version: 1
groups:
  staging:
    shell_integration: true
    env:
      LC_TEAM: web
    scheme: Nord
hosts:
  bastion:
    address: bastion.example.org
    user: gate
    login: openssh
  db:
    address: 10.0.0.5
    port: 2200
    user: deploy
    jump: bastion
    startup: cd ~/app
    forward_agent: true
    allow_mcp: none
    tags: [eu, sql]
    tunnels:
      - {name: Postgres, type: local, listen: 15432, to: "localhost:5432", autostart: true}
      - {name: Webhook, type: remote, listen: 9000, to: "localhost:3000"}
      - {name: Proxy, type: dynamic, listen: 1080, bind: 127.0.0.1}
  web:
    address: 127.0.0.1
    port: 54919
    identity_file: ~/.ssh/id_web
    group: staging
    keep_session: true
  dev:
    address: 10.0.0.6
    auto_forward: true
    keep_session: false
    login: builtin
    tunnels:
      - {name: Vite, type: local, listen: 5174, to: "localhost:5173", autostart: true, follow: true}
      - {name: Docker, type: local, listen: 2375, to: /var/run/docker.sock}
snippets:
  Disk usage: df -h
