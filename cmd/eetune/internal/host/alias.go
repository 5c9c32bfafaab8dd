package host

import (
	"context"
	"fmt"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/route"
	"github.com/eetune/eetune/cmd/eetune/internal/base/parallel"
)

// Distinct returns one host for each target, and the name under which each of the others is handled.
func Distinct(ctx context.Context, hosts []*Host, forks int) (distinct []*Host, sameAs map[string]string) {
	identities := parallel.Map(forks, hosts, func(h *Host) string { return h.identity(ctx) })
	first, sameAs := map[string]*Host{}, map[string]string{}
	for i, h := range hosts {
		if other := first[identities[i]]; other != nil {
			other.aliases, sameAs[h.Name()] = append(other.aliases, h), other.Name()
		} else {
			first[identities[i]], distinct = h, append(distinct, h)
		}
	}
	return distinct, sameAs
}

// identity is equal for two names only if they reach one target in one way.
func (h *Host) identity(ctx context.Context) string {
	spec := h.spec
	if spec.Skip || spec.Prompt != "" || spec.Error != "" {
		return h.Name()
	}
	place := []any{value(spec.Address), value(spec.User)}
	if options, overSSH := h.site.connector().SSHOptions(spec); overSSH {
		endpoint, err := h.site.Dialer.Resolve(ctx, options)
		if err != nil {
			return h.Name()
		}
		place = []any{endpoint.Host, endpoint.Port, endpoint.User, endpoint.Via}
		if route.KindOf(spec).Jail { // the jail's name may be the inventory name
			place = append(place, value(spec.Address), spec.Name)
		}
	}
	return fmt.Sprintf("%#v", []any{spec.Kind(), place, h.jail, spec.Inner, value(spec.BecomeMethod), value(spec.BecomeUser),
		spec.Interpreter, spec.ModuleSettings(), spec.Setup(), spec.Backends, spec.NetworkOS, spec.ShellType})
}
