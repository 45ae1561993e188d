"""What becomes of each option of ssh's. One that is not listed here is left to OpenSSH."""

from collections.abc import Mapping

from vaulterm.config.models import OptionReview

DESTINATION = "Host HostName Port User"
# Options that `ssh -G` has already acted on. Without ssh, nothing does.
SETTLED = """
    CanonicalDomains CanonicalizeFallbackLocal CanonicalizeHostname CanonicalizeMaxDots
    CanonicalizePermittedCNAMEs ClearAllForwardings IgnoreUnknown RefuseConnection Tag
"""
# Options that the built-in login honours as ssh would.
HONOURED = """
    AddKeysToAgent AddressFamily BatchMode CASignatureAlgorithms CertificateFile Ciphers
    Compression ConnectTimeout ControlPath DynamicForward ForwardAgent ForwardX11 GatewayPorts
    GlobalKnownHostsFile HashKnownHosts HostKeyAlgorithms HostKeyAlias IdentitiesOnly
    IdentityAgent IdentityFile KbdInteractiveAuthentication KexAlgorithms LocalForward MACs
    NumberOfPasswordPrompts PasswordAuthentication PreferredAuthentications ProxyCommand
    ProxyJump PubkeyAcceptedAlgorithms PubkeyAcceptedKeyTypes PubkeyAuthentication RemoteCommand
    RemoteForward RequestTTY RequiredRSASize SendEnv ServerAliveCountMax ServerAliveInterval
    SessionType SetEnv StreamLocalBindMask StreamLocalBindUnlink StrictHostKeyChecking
    TCPKeepAlive UpdateHostKeys UserKnownHostsFile
"""
# Options of a feature for which OpenSSH takes over when the feature is needed.
ON_DEMAND = """
    GSSAPIAuthentication GSSAPIClientIdentity GSSAPIKexAlgorithms GSSAPIRenewalForcesRekey
    GSSAPIServerIdentity GSSAPITrustDNS SecurityKeyProvider UseKeychain EnableSSHKeysign
    HostbasedAcceptedAlgorithms ForwardX11Timeout ForwardX11Trusted XAuthLocation LocalCommand
    PermitLocalCommand PermitRemoteOpen TunnelDevice
"""
# Options that change only what ssh prints, or nothing any more.
COSMETIC = """
    FingerprintHash LogLevel LogVerbose SyslogFacility VisualHostKey WarnWeakCrypto Protocol
"""
# Options that the built-in login cannot honour.
LEFT_TO_OPENSSH = """
    BindAddress BindInterface CheckHostIP ConnectionAttempts GSSAPIDelegateCredentials
    GSSAPIKeyExchange HostbasedAuthentication IPQoS KbdInteractiveDevices KnownHostsCommand
    NoHostAuthenticationForLocalhost PKCS11Provider ProxyUseFdpass RekeyLimit RevokedHostKeys
    Tunnel VerifyHostKeyDNS VersionAddendum
"""
# Options of the ssh command's own session, which neither way of logging in applies.
NOT_APPLIED = {
    "ChannelTimeout": "idle panes and tunnels stay open",
    "ControlMaster": "a master that is running is used, but none is started for ssh to share",
    "ControlPersist": "a login of Vaulterm's own ends when its last pane or tunnel does",
    "EnableEscapeCommandline": "the prefix key stands in for ssh's escapes",
    "EscapeChar": "the prefix key stands in for ssh's escapes",
    "ExitOnForwardFailure": "a tunnel that fails says so, and the shell goes on",
    "ForkAfterAuthentication": "the hub is in the background already",
    "ObscureKeystrokeTiming": "keys are sent as they are typed",
    "SessionType subsystem": "a pane runs a shell or a command",
    "StdinNull": "a pane always takes keys",
}

SPELLINGS = {
    name.lower(): name
    for names in (DESTINATION, SETTLED, HONOURED, ON_DEMAND, COSMETIC, LEFT_TO_OPENSSH)
    for name in (*names.split(), *NOT_APPLIED)
}
# Values of an honoured option that only OpenSSH knows.
_OPENSSH_ONLY_VALUES = (
    *("AddKeysToAgent ask", "UpdateHostKeys ask"),
    *("PubkeyAuthentication unbound", "PubkeyAuthentication host-bound"),
)
_OFF = ("no", "false", "none", "none none")


def review_options(
    changed: Mapping[str, str], *, from_ssh: bool, also_for_openssh: list[str]
) -> OptionReview:
    """Sort the `changed` (non-default, lower-case) options by how Vaulterm supports them."""
    in_effect = (HONOURED + ON_DEMAND + (SETTLED if from_ssh else "")).split()
    applied, for_openssh, not_applied, cosmetic = [], [], [], []
    for keyword, value in sorted(changed.items()):
        name = SPELLINGS.get(keyword, keyword)
        words = value.lower()
        with_value = f"{name} {words.partition(' ')[0]}"
        if with_value in _OPENSSH_ONLY_VALUES or with_value in NOT_APPLIED:
            name = with_value
        if name in in_effect:
            applied.append(name)
        elif name in DESTINATION.split() or (words in _OFF and keyword in SPELLINGS):
            continue
        elif name in COSMETIC.split():
            cosmetic.append(name)
        elif name in NOT_APPLIED:
            not_applied.append((name, NOT_APPLIED[name]))
        else:
            for_openssh.append(name)
    return OptionReview(
        tuple(applied), (*for_openssh, *also_for_openssh), tuple(not_applied), tuple(cosmetic)
    )
