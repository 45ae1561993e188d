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
    port: 59567
    identity_file: ~/.ssh/id_web
    group: staging
    keep_session: true
snippets:
  Disk usage: df -h
