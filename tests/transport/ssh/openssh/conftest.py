from tests.support import linking, openssh, shell_fixtures

client, start_sshd, sshd, proxy = linking.client, linking.start_sshd, linking.sshd, linking.proxy
agent, sockets, shells = openssh.agent, openssh.sockets, shell_fixtures.shells
