package job

import (
	"context"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/host"
)

// A jailChoice is the part of a pattern or a limit that names jails as eetune prints them, JAIL@HOST.
// Ansible knows no such names.
type jailChoice struct {
	named, excluded []string
	// others is the rest, for Ansible.
	others []string
}

func parseJailChoice(pattern string) (c jailChoice) {
	for term := range strings.SplitSeq(pattern, ",") {
		name, excluded := strings.CutPrefix(strings.TrimSpace(term), "!")
		switch jail, _, isJail := strings.Cut(name, "@"); {
		case !isJail || jail == "" || strings.ContainsAny(jail, "~&"):
			c.others = append(c.others, term)
		case excluded:
			c.excluded, c.others = append(c.excluded, name), append(c.others, term)
		default:
			c.named = append(c.named, name)
		}
	}
	return c
}

// withHosts is the pattern with the host of each named jail. The name stays, as the inventory may have it too.
func (c jailChoice) withHosts() string {
	terms := slices.Clone(c.named)
	for _, name := range c.named {
		terms = append(terms, name[strings.IndexByte(name, '@')+1:])
	}
	return strings.Join(append(terms, c.others...), ",")
}

// choose drops the jails that were excluded, and what was selected only as the host of a named jail.
func (c jailChoice) choose(ctx context.Context, source inventory.Source, hosts []*host.Host) []*host.Host {
	whole := func(string) bool { return len(c.named) == 0 }
	if len(c.named) > 0 &&
		slices.ContainsFunc(c.others, func(term string) bool { return term != "" && !strings.ContainsAny(term[:1], "!&") }) {
		if inv, err := source.Resolve(ctx, strings.Join(c.others, ","), false); err == nil { // it fails if they match no host
			whole = func(name string) bool {
				return slices.ContainsFunc(inv.Hosts, func(h inventory.Host) bool { return h.Name == name })
			}
		}
	}
	return slices.DeleteFunc(hosts, func(h *host.Host) bool {
		return slices.Contains(c.excluded, h.Name()) || !slices.Contains(c.named, h.Name()) && !whole(h.Spec().Name)
	})
}
