// Package hostsfile adds a host's own name to /etc/hosts, so that setup and sudo need not ask DNS for it.
package hostsfile

import (
	"context"
	_ "embed"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/host/limitcap"
	"github.com/eetune/eetune/remote"
)

// Backend is the planner.
var Backend plugins.Backend = backend{}

type backend struct{}

const file = "/etc/hosts"

func (backend) Info() plugins.Info {
	return plugins.Info{
		Name: "hosts-file", Summary: "adds the host's own name to " + file, Fixes: []string{"hostname-lookup"}, Rank: 10,
	}
}

//go:embed survey.sh
var surveyScript string

func (backend) Plan(ctx context.Context, s plugins.Subject, f plugins.Finding) ([]plugins.Candidate, error) {
	if err := plugins.NeedRoot(s); err != nil {
		return nil, err
	}
	before, err := plugins.ReadFile(ctx, s.Admin, file)
	if err != nil {
		return nil, err
	}
	entry, err := newEntry(s, f, before.String())
	if err != nil {
		return nil, err
	}
	out, err := remote.Output(ctx, s.Admin, remote.Script{Text: surveyScript})
	if err != nil {
		return nil, fmt.Errorf("looking at %s: %w", file, err)
	}
	is := func(word string) bool { return slices.Contains(strings.Fields(string(out)), word) }
	switch mark := plugins.ManagedBy(before); {
	case is("mounted"):
		return nil, plugins.Decline("a container runtime mounts %s and rewrites it at each start; "+
			"give it this entry with --add-host, extra_hosts or hostAliases:\n%s", file, entry)
	case before != nil && is("read-only"):
		return nil, plugins.Decline("%s is read-only; add this line where it comes from:\n%s", file, entry)
	case is("dns-first"):
		return nil, plugins.Decline("/etc/nsswitch.conf asks DNS before %s; put files first, or repair the resolver", file)
	case mark != "" && !s.Preferences.Force:
		return nil, plugins.Decline("%s says %q, so an edit would be overwritten; "+
			"pass --force, or add this line to its template:\n%s", file, mark, entry)
	}

	change := plugins.Change{
		Summary: "add the host's own name to " + file,
		Notes:   []string{"every program on the host that looks the name up gets this address; ansible_fqdn stays as it is"},
	}
	if f.Data["address"] == "" {
		change.Notes = append(change.Notes,
			"warning: the resolver gave no answer; if that is only an outage, repair it instead, as this line will outlast it")
	}
	if is("cloud-init") {
		change.Notes = append(change.Notes,
			"warning: cloud-init rewrites this file at boot; add the line to /etc/cloud/templates/hosts.*.tmpl too")
	}
	if c := s.Facts.Container; c != "" && c != "jail" {
		change.Notes = append(change.Notes, "warning: the container runtime ("+c+") may rewrite this file at the next start")
	}
	text := before.String()
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	change.Files = []plugins.Edit{{Path: file, Before: before, After: plugins.Text(text + entry + " # added by eetune\n")}}
	return []plugins.Candidate{{Change: change, Expect: []plugins.Expectation{limitcap.HardLimitStays}}}, nil
}

func (backend) Undo(ctx context.Context, s plugins.Subject, applied plugins.Change) (plugins.Change, error) {
	return plugins.RemoveAddedLines(ctx, s, applied)
}

var hostName = regexp.MustCompile(`^\w[\w.-]*$`)

// newEntry puts the present FQDN first, as Python takes it from there.
func newEntry(s plugins.Subject, f plugins.Finding, hosts string) (string, error) {
	name := s.Facts.Hostname
	names := []string{name}
	if fqdn := s.Profile.FQDN; fqdn != "" && fqdn != name {
		names = []string{fqdn, name}
	}
	if slices.ContainsFunc(names, func(name string) bool { return !hostName.MatchString(name) }) {
		return "", plugins.Decline("%q cannot stand in %s; give the host a plain name", strings.Join(names, " "), file)
	}
	taken := map[string]bool{}
	for line := range strings.Lines(hosts) {
		line, _, _ = strings.Cut(line, "#")
		if fields := strings.Fields(line); len(fields) > 1 {
			if slices.ContainsFunc(fields[1:], func(known string) bool { return strings.EqualFold(known, name) }) {
				return "", plugins.Decline("%s already has %s, so the delay is elsewhere in the resolver; "+
					"see /etc/nsswitch.conf", file, name)
			}
			taken[fields[0]] = true
		}
	}

	// An address that DNS gives, however slowly, is kept: daemons may bind to it.
	address, err := netip.ParseAddr(f.Data["address"])
	if err != nil && !s.Facts.System().WholeLoopback {
		address, err = netip.ParseAddr(s.Profile.Address)
	}
	if err != nil {
		// The first line with an address gives its name, so the address must be a new one.
		for address = netip.MustParseAddr("127.0.1.1"); taken[address.String()]; {
			address = address.Next()
		}
	} else if taken[address.String()] {
		return "", plugins.Decline("%s gives the host's address, %s, another name; add %s to that line", file, address, name)
	}
	return address.String() + "\t" + strings.Join(names, " "), nil
}
