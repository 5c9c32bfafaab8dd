package host

import (
	"context"
	"fmt"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/route"
	"github.com/eetune/eetune/cmd/eetune/internal/base/parallel"
	"github.com/eetune/eetune/remote"
)

// WithJails returns the hosts, each FreeBSD host followed by its running jails, and why any could not be listed.
func WithJails(ctx context.Context, hosts []*Host, forks int) (all []*Host, failures []error) {
	type listing struct {
		names []string
		err   error
	}
	listings := parallel.Map(forks, hosts, func(h *Host) (l listing) {
		l.names, l.err = h.jails(ctx)
		return l
	})
	for i, h := range hosts {
		all = append(all, h)
		for _, name := range listings[i].names {
			all = append(all, &Host{site: h.site, spec: h.spec, jail: name})
		}
		if err := listings[i].err; err != nil {
			failures = append(failures, err)
		}
	}
	return all, failures
}

func (h *Host) jails(ctx context.Context) ([]string, error) {
	if !route.KindOf(h.spec).WholeMachine {
		return nil, nil
	}
	opened, err := h.Open(ctx)
	if err != nil {
		return nil, nil // the host's own result will say why
	}
	defer opened.Close()
	s := opened.(*session)
	if !s.facts.System().Jails {
		return nil, nil
	}
	names, err := remote.Jails(ctx, s.link.plain)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", h.Name(), err)
	}
	return names, nil
}
