package slowstep

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

// wording has, for each cause, a summary with a place for the culprits, and the advice.
var wording = map[string]struct{ summary, advice string }{
	"hostname-lookup": {"looking up the host's own name, %s, is slow", "Add the name to /etc/hosts, or repair the resolver."},
	"dead-mount": {
		"the mount %s does not answer in time",
		"Repair its server, or unmount it (`umount -l` on Linux, `umount -f` on FreeBSD) if nothing is writing to it.",
	},
	"many-mounts":     {"setup examines %s", "If something leaks mounts, stop that; `findmnt` or `mount` lists them."},
	"many-interfaces": {"setup examines %s", "Remove the interfaces that nothing uses."},
	"slow-command":    {"setup waits for %s", "Run it by hand on the host to see what it waits for."},
	"external-facts": {
		"setup waits for %s", "Setup runs facter and ohai whenever they are installed; remove the program if nothing needs it.",
	},
	"local-facts": {
		"setup waits for the facts script %s",
		"Make it quicker, or have cron write its output to a .fact file that is not executable.",
	},
	"bytecode":   {"the standard library in %s has no cached bytecode", ""},
	"slow-login": {"reaching the module is slow, in %s", ""},
}

var loginAdvice = map[string]string{
	"key exchange": "See whether sshd is overloaded or started for each connection, and try KexAlgorithms=curve25519-sha256.",
	"authentication": "Look at UseDNS, GSSAPIAuthentication and AuthorizedKeysCommand in sshd_config, " +
		"and at PAM's auth and account modules.",
	"PAM and MOTD": "Time the scripts in /etc/update-motd.d and `chmod -x` the slow one; then look at pam_exec and logind.",
	"shell start-up": "Make the login shell's start-up file return early when it is not interactive; " +
		"pipelining pays it only once.",
	"become": "Look at the become program's PAM modules, and at sudo's `Defaults fqdn` and directory lookups.",
}

// mostNamed bounds a finding's size on a host with thousands of culprits.
const mostNamed = 5

// findings merges the charges into one finding for each cause.
func (d *diagnosis) findings() (findings []plugins.Finding) {
	byCause := map[string][]charge{}
	var causes []string
	for _, c := range d.charges {
		if byCause[c.cause] == nil {
			causes = append(causes, c.cause)
		}
		byCause[c.cause] = append(byCause[c.cause], c)
	}
	for _, cause := range causes {
		findings = append(findings, d.finding(cause, byCause[cause]))
	}
	return findings
}

func (d *diagnosis) finding(cause string, charges []charge) plugins.Finding {
	slices.SortStableFunc(charges, func(a, b charge) int { return cmp.Compare(b.cost, a.cost) })
	f := plugins.Finding{Cause: cause, Advice: wording[cause].advice, Data: charges[0].data}
	var culprits, collectors []string
	for _, c := range charges {
		f.Cost, f.PerTask = (f.Cost + c.cost).Round(), (f.PerTask + c.perTask).Round()
		if len(f.Evidence) < mostNamed {
			f.Evidence = append(f.Evidence, c.evidence)
		}
		culprits, collectors = addOnce(culprits, c.culprit), addOnce(collectors, c.collector)
	}
	// Ansible runs its collectors in any order, and hosts with one fault should read alike.
	named := strings.Join(slices.Sorted(slices.Values(culprits[:min(len(culprits), mostNamed)])), ", ")
	if len(culprits) > mostNamed {
		named += fmt.Sprintf(" and %d more", len(culprits)-mostNamed)
	}
	f.Summary = fmt.Sprintf(wording[cause].summary, named)
	if len(collectors) > 0 {
		f.Data = map[string]string{"collectors": strings.Join(collectors, ",")}
	}

	switch cause {
	case "bytecode":
		f.Advice = fmt.Sprintf("That folder belongs to a package, so eetune leaves it alone. "+
			"Reinstall the package, or run as root:\n%s -m compileall -q %s",
			remote.Quote(d.Profile.Executable), remote.Quote(d.Profile.Stdlib))
	case "slow-login":
		f.Measure = plugins.MeasureTask
		for _, part := range culprits {
			f.Advice = strings.TrimSpace(f.Advice + " " + loginAdvice[part])
		}
	}
	return f
}

func addOnce(list []string, item string) []string {
	if item == "" || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
