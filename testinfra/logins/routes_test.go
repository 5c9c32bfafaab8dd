package logins

// A route is one inventory host. Each has an account of its own on the server,
// so that sshd's log can be told apart.
//
// In its texts, @KEYS is the folder of testdata/keys.sh, @USER the account, @PASSWORD
// its password, @ADDR the server's address, and @SUDO the sudo under test.
type route struct {
	name string
	vars string // as on an inventory line
	// config is added to the host's block of ssh_config, and sshd to the account's Match block.
	config, sshd string
	// authorized names the keys that the account accepts; by default, the lab's.
	authorized string
	sudoers    string
	env        string // a variable for both programs
	since      int    // the least minor version of ansible-core that has the route
	short      bool   // it is part of `make test`

	// reaches is the user that a task runs as; by default, the account.
	reaches string
	// ansibleMayFail marks a fault of Ansible's own, which eetune need not share.
	ansibleMayFail bool
	// system says that eetune is expected to leave the login to the system's ssh.
	system bool
	advice string // a phrase of eetune's error
}

const (
	nobody = "(refused)"
	// whoever is for routes whose end depends on the version of ssh, sudo or Ansible. The two must still agree.
	whoever = "(either)"

	password     = " ansible_password=@PASSWORD"
	onlyPassword = "PubkeyAuthentication no"
	sudo         = "ansible_become=true ansible_become_exe=@SUDO "
	sudoPassword = " ansible_become_password=@PASSWORD"
	free, asked  = "@USER ALL=(ALL) NOPASSWD: ALL", "@USER ALL=(ALL) ALL"
	token        = "ansible_ssh_pkcs11_provider=/usr/lib/softhsm/libsofthsm2.so"
	ownAgent     = "ANSIBLE_SSH_AGENT=auto"
)

func certificate(algorithm string) string {
	return "UserKnownHostsFile @KEYS/authorities\nHostKeyAlgorithms " + algorithm + "-cert-v01@openssh.com"
}

var keyRoutes = []route{
	{name: "plain", short: true},
	{name: "no-sharing", vars: "ansible_ssh_args=-C"},
	{name: "user-in-args", vars: `ansible_user=root ansible_ssh_args="-o User=@USER"`},
	{name: "user-in-common-args", vars: `ansible_ssh_common_args="-o User=root"`},
	{name: "wrong-port", vars: "ansible_port=9 ansible_host_key_checking=false", reaches: nobody, advice: "refused"},
	{name: "key-file", vars: "ansible_private_key_file=@KEYS/own", authorized: "own"},
	{name: "key-refused", authorized: "own", reaches: nobody, advice: "--private-key", short: true},
	{name: "key-after-wrong-one", vars: "ansible_private_key_file=@KEYS/wrong"},
	{name: "key-rsa", vars: "ansible_private_key_file=@KEYS/rsa", authorized: "rsa"},
	{name: "key-type-not-allowed", vars: "ansible_private_key_file=@KEYS/rsa", authorized: "rsa",
		config: "PubkeyAcceptedAlgorithms ssh-ed25519", reaches: nobody},
	{name: "key-too-short", vars: "ansible_private_key_file=@KEYS/rsa", authorized: "rsa",
		config: "RequiredRSASize 3072", reaches: nobody},
	{name: "key-readable", vars: "ansible_private_key_file=@KEYS/readable", authorized: "own", reaches: nobody, system: true},
	{name: "key-named-by-hash", config: "IdentityFile @KEYS/hashed/%C", authorized: "own", system: true, short: true},
	{name: "key-named-by-user", config: "IdentityFile @KEYS/user-%r", authorized: "own"},
	{name: "key-certificate", vars: "ansible_private_key_file=@KEYS/signed", authorized: "wrong",
		sshd: "AuthorizedPrincipalsFile /etc/ssh/principals"},
	{name: "key-certificate-file", config: "CertificateFile @KEYS/signed-cert.pub\nIdentityFile @KEYS/signed",
		authorized: "wrong", sshd: "AuthorizedPrincipalsFile /etc/ssh/principals"},
	{name: "key-passphrase", vars: "ansible_private_key_file=@KEYS/locked ansible_password=open-sesame " +
		"ansible_sshpass_prompt=passphrase", authorized: "locked", system: true},
	{name: "key-text", vars: `ansible_private_key="{{ lookup('file', '@KEYS/own') }}"`, authorized: "own",
		env: ownAgent, since: 19},
	{name: "key-text-passphrase", vars: `ansible_private_key="{{ lookup('file', '@KEYS/locked') }}" ansible_private_key_passphrase=open-sesame`, authorized: "locked", env: ownAgent, since: 19},
	{name: "key-text-hides-file", vars: `ansible_private_key="{{ lookup('file', '@KEYS/wrong') }}" ansible_private_key_file=@KEYS/own`, authorized: "own", env: ownAgent, since: 19, reaches: nobody},
	{name: "agent", config: "IdentityAgent @KEYS/agent", authorized: "held"},
	{name: "agent-before-file", config: "IdentityAgent @KEYS/agent", authorized: "held lab"},
	{name: "agent-identities-only", config: "IdentityAgent @KEYS/agent\nIdentitiesOnly yes", authorized: "held", reaches: nobody},
	{name: "agent-crowded", config: "IdentityAgent @KEYS/crowded", reaches: nobody, advice: "IdentitiesOnly"},
	{name: "pkcs11", vars: token + " ansible_password=4321", authorized: "token", system: true},
	{name: "pkcs11-refused", vars: token + " ansible_password=4321", authorized: "wrong", reaches: nobody, system: true},
}

var passwordRoutes = []route{
	{name: "password", vars: password, sshd: onlyPassword, short: true},
	{name: "password-unneeded", vars: password},
	{name: "password-after-key", vars: password, authorized: "wrong"},
	{name: "password-wrong", vars: "ansible_password=not-@PASSWORD", sshd: onlyPassword, reaches: nobody, advice: "rejected"},
	{name: "password-missing", sshd: onlyPassword, reaches: nobody, advice: "-k"},
	{name: "password-interactive", vars: password, sshd: "AuthenticationMethods keyboard-interactive"},
	{name: "password-preferred", vars: password, config: "PreferredAuthentications password,publickey"},
	{name: "password-and-key", vars: password, sshd: "AuthenticationMethods publickey,password"},
	{name: "password-batch-mode", vars: password, sshd: onlyPassword, config: "BatchMode yes", reaches: nobody},
	{name: "password-by-sshpass", vars: password + " ansible_ssh_password_mechanism=sshpass", sshd: onlyPassword, since: 19},
	{name: "password-disabled", vars: password + " ansible_ssh_password_mechanism=disable", sshd: onlyPassword, since: 19,
		reaches: nobody, system: true},
}

var hostKeyRoutes = []route{
	{name: "host-unknown", config: "UserKnownHostsFile /dev/null", reaches: nobody, system: true, advice: "not known"},
	{name: "host-unchecked", vars: "ansible_host_key_checking=false", config: "UserKnownHostsFile /dev/null"},
	{name: "host-accept-new", config: "UserKnownHostsFile /dev/null\nStrictHostKeyChecking accept-new", system: true},
	{name: "host-changed", config: "UserKnownHostsFile @KEYS/changed", reaches: nobody, advice: "ssh-keygen -R"},
	{name: "host-changed-password", vars: password + " ansible_host_key_checking=false",
		config: "UserKnownHostsFile @KEYS/changed", sshd: onlyPassword, reaches: nobody},
	{name: "host-revoked", config: "GlobalKnownHostsFile @KEYS/revoked", reaches: nobody, system: true},
	{name: "host-certificate", config: certificate("ecdsa-sha2-nistp256"), system: true},
	{name: "host-certificate-sha1", config: certificate("ecdsa-sha2-nistp384"), reaches: nobody, system: true, short: true},
	{name: "host-certificate-wildcard", config: certificate("ecdsa-sha2-nistp521"), reaches: whoever, system: true},
	{name: "host-certificate-for-all", config: certificate("rsa-sha2-512"), reaches: whoever, system: true},
}

var proxyRoutes = []route{
	{name: "jump", vars: `ansible_ssh_common_args="-J bastion"`, short: true},
	{name: "jump-by-command", vars: `ansible_ssh_common_args='-o ProxyCommand="ssh -W %h:%p -q bastion"'`},
	{name: "jump-then-password", vars: password, config: "ProxyJump bastion", sshd: onlyPassword, system: true},
	{name: "jump-wants-password", vars: password, config: "ProxyJump @USER@bastion", system: true},
	{name: "jump-and-host-want-password", vars: password, config: "ProxyJump @USER@bastion", sshd: onlyPassword,
		reaches: whoever, system: true},
	{name: "proxy-needs-bash", config: "ProxyCommand ssh -W %h:%p {-q,bastion}", system: true},
	{name: "proxy-slow", config: "ProxyCommand sh -c 'sleep 3; exec ssh -W %h:%p bastion'", system: true},
	{name: "proxy-past-timeout", vars: "ansible_timeout=1", config: "ProxyCommand sh -c 'sleep 3; exec ssh -W %h:%p bastion'",
		reaches: nobody, system: true},
	{name: "bound-address", config: "BindAddress 127.0.0.7", sshd: "AllowUsers @USER@127.0.0.7", system: true},
	{name: "remote-command", config: "RemoteCommand true", reaches: nobody, advice: "RemoteCommand"},
	{name: "executable-unshared", vars: "ansible_ssh_executable=@KEYS/unshared", system: true},
	{name: "executable", vars: "ansible_ssh_executable=@KEYS/wrapper", authorized: "own", system: true},
}

// sudoRoutes are taken once with each sudo that a server has.
var sudoRoutes = []route{
	{name: "sudo", vars: sudo, sudoers: free, reaches: "root"},
	{name: "sudo-to-user", vars: sudo + "ansible_become_user=daemon", sudoers: free, reaches: "daemon"},
	{name: "sudo-login-shell", vars: sudo + "ansible_become_flags='-i -n'", sudoers: free, reaches: "root"},
	{name: "sudo-password", vars: sudo + sudoPassword, sudoers: asked, reaches: "root", short: true},
	{name: "sudo-password-missing", vars: sudo, sudoers: asked, reaches: nobody, advice: "-K"},
	{name: "sudo-password-wrong", vars: sudo + "ansible_become_password=not-@PASSWORD", sudoers: asked,
		reaches: nobody, advice: "rejected"},
	{name: "sudo-not-allowed", vars: sudo + sudoPassword, reaches: nobody},
	{name: "sudo-chdir", vars: sudo + "ansible_sudo_chdir=/var", sudoers: free, reaches: "root", since: 19},
	{name: "sudo-chdir-missing", vars: sudo + "ansible_sudo_chdir=/nowhere", sudoers: free, reaches: nobody, since: 19},
}

var suRoutes = []route{
	{name: "su", vars: "ansible_become=true ansible_become_method=su ansible_become_password=root-password", reaches: "root"},
	{name: "su-login-shell", vars: "ansible_become=true ansible_become_method=su ansible_become_flags=-l " +
		"ansible_become_password=root-password", reaches: "root"},
	{name: "su-through-sudo", vars: "ansible_become=true ansible_become_method=su ansible_become_exe='sudo su -'",
		sudoers: free, reaches: "root"},
}
