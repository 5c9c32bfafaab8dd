package ssh

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The three tables below classify what "ssh -G" prints. A host with an option
// that is in none of them goes to the system's ssh.

// honoured lists the options that Go's client acts on, whatever their value.
var honoured = strings.Fields(`
	addressfamily batchmode certificatefile challengeresponseauthentication ciphers connecttimeout forwardagent
	globalknownhostsfile gssapiauthentication host hostkeyalgorithms hostkeyalias hostname identitiesonly identityagent
	identityfile kbdinteractiveauthentication kexalgorithms macs numberofpasswordprompts passwordauthentication port
	preferredauthentications proxycommand proxyjump pubkeyacceptedalgorithms pubkeyacceptedkeytypes requiredrsasize
	sendenv serveralivecountmax serveraliveinterval setenv stricthostkeychecking user userknownhostsfile`)

// ignored lists the options that change neither who logs in, nor how, nor what a script sees.
var ignored = strings.Fields(
	// "ssh -G" has applied these already.
	`canonicaldomains canonicalizefallbacklocal canonicalizehostname canonicalizemaxdots canonicalizepermittedcnames
	ignoreunknown tag ` +
		// These concern the terminal, the log, or the files and the agent on the controller.
		`addkeystoagent enableescapecommandline escapechar fingerprinthash hashknownhosts loglevel logverbose
		obscurekeystroketiming requesttty syslogfacility updatehostkeys usekeychain visualhostkey warnweakcrypto ` +
		// These tune the transport.
		`applemultipath compression ipqos rekeylimit tcpkeepalive versionaddendum ` +
		// eetune logs in afresh and forwards no port, with either client.
		`clearallforwardings controlmaster controlpath controlpersist dynamicforward exitonforwardfailure gatewayports
		localforward permitremoteopen remoteforward streamlocalbindmask streamlocalbindunlink tunnel tunneldevice ` +
		// These matter only together with something that sends the host to the system's ssh.
		`casignaturealgorithms enablesshkeysign forwardx11timeout forwardx11trusted gssapiclientidentity
		gssapidelegatecredentials gssapikexalgorithms gssapirenewalforcesrekey gssapiserveridentity gssapitrustdns
		hostbasedacceptedalgorithms hostbasedkeytypes localcommand securitykeyprovider xauthlocation`)

// allowedValues lists the options that Go's client can stand in for only at these values.
var allowedValues = map[string][]string{
	"bindaddress":                      nil,
	"bindinterface":                    nil,
	"channeltimeout":                   {"none"},
	"checkhostip":                      {"no"},
	"connectionattempts":               {"1"},
	"forkafterauthentication":          {"no"},
	"forwardx11":                       {"no"},
	"gssapikeyexchange":                {"no"},
	"hostbasedauthentication":          {"no"},
	"kbdinteractivedevices":            nil,
	"knownhostscommand":                {"none"},
	"nohostauthenticationforlocalhost": {"no"},
	"permitlocalcommand":               {"no"},
	"pkcs11provider":                   {"none"},
	"proxyusefdpass":                   {"no"},
	"pubkeyauthentication":             {"yes", "true", "no", "false"},
	"remotecommand":                    {"none"},
	"revokedhostkeys":                  {"none"},
	"sessiontype":                      {"default"},
	"stdinnull":                        {"no"},
	"verifyhostkeydns":                 {"no", "false"},
}

// withTokens lists the honoured options in which "ssh -G" leaves tokens such as %h.
var withTokens = []string{
	"certificatefile", "forwardagent", "globalknownhostsfile", "identityagent", "identityfile", "proxycommand", "proxyjump",
	"userknownhostsfile",
}

// A needsSystem error says why a host goes to the system's ssh.
type needsSystem string

func (n needsSystem) Error() string { return string(n) }

func classified(option string) bool {
	_, limited := allowedValues[option]
	return limited || slices.Contains(honoured, option) || slices.Contains(ignored, option)
}

// checkOptions returns a needsSystem error unless Go's client honours all that is in force.
func (c *config) checkOptions() error {
	for line := range strings.Lines(c.text[1:]) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		name = strings.ToLower(name)
		switch allowed, limited := allowedValues[name]; {
		case !classified(name):
			return needsSystem("eetune does not know the ssh option " + name)
		case limited && !slices.Contains(allowed, value):
			return needsSystem("the ssh option " + name + " is set")
		case slices.Contains(withTokens, name) && c.hasUnknownToken(value):
			return needsSystem("the ssh option " + name + " has a token that only ssh expands")
		}
	}
	if c.get("proxycommand") != "" && jumpArguments(c) == nil {
		return needsSystem("the ssh option proxycommand is set")
	}
	return nil
}

// checkSettings does the same for Ansible's own settings.
func (o Options) checkSettings(c *config) error {
	switch {
	case o.System:
		return needsSystem("it was asked for")
	case o.executable() != "ssh":
		return needsSystem("ssh_executable is " + o.Executable)
	case o.Password != nil && o.PasswordPrompt != "":
		return needsSystem("sshpass_prompt is set")
	case o.Password != nil && o.PasswordMechanism == mechanismDisabled:
		return needsSystem("password_mechanism is " + mechanismDisabled)
	case c.via() != "" && (o.Password != nil || len(o.KeyText) > 0 || o.Agent != ""):
		return needsSystem("the jump host may want Ansible's password, key or agent")
	}
	return nil
}

// checkKerberos keeps Go's client, which has no GSSAPI, away from a login that might use it.
func (d *Dialer) checkKerberos(ctx context.Context, c *config) error {
	if !c.on("gssapiauthentication") || !slices.Contains(c.methods(), "gssapi-with-mic") {
		return nil
	}
	ticket, err := d.ticket.get(ctx, "", func() (bool, error) { return mayHaveTicket(d.lifetime()), nil })
	if ticket {
		return needsSystem("GSSAPIAuthentication is on, and there may be a Kerberos ticket")
	}
	return err
}

// mayHaveTicket does not rely on klist alone, because ssh can use a ticket where klist is not installed.
func mayHaveTicket(ctx context.Context) bool {
	if os.Getenv("KRB5CCNAME") != "" || os.Getenv("KRB5_CLIENT_KTNAME") != "" {
		return true
	}
	if _, err := os.Stat("/tmp/krb5cc_" + strconv.Itoa(os.Getuid())); err == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return exec.CommandContext(ctx, "klist", "-s").Run() == nil || ctx.Err() != nil
}

func needsSystemf(format string, args ...any) error { return needsSystem(fmt.Sprintf(format, args...)) }
