package host

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/eetune/eetune/remote"
)

// WithJails returns the hosts, each FreeBSD host followed by its running jails, and why any could not be listed.
func WithJails(ctx context.Context, hosts []*Host, forks int) (all []*Host, failures []error) {
	names := make([][]string, len(hosts))
	failures = make([]error, len(hosts))
	var group errgroup.Group
	group.SetLimit(forks)
	for i, h := range hosts {
		group.Go(func() error { names[i], failures[i] = h.jails(ctx); return nil })
	}
	_ = group.Wait()
	for i, h := range hosts {
		all = append(all, h)
		for _, name := range names[i] {
			all = append(all, &Host{site: h.site, spec: h.spec, jail: name})
		}
	}
	return all, slices.DeleteFunc(failures, func(err error) bool { return err == nil })
}

func (h *Host) jails(ctx context.Context) ([]string, error) {
	if kind := h.spec.Kind(); kind != "ssh" && kind != "local" {
		return nil, nil
	}
	opened, err := h.Open(ctx, nil)
	if err != nil {
		return nil, nil // the host's own result will say why
	}
	defer opened.Close()
	s := opened.(*session)
	if s.facts.OS != "FreeBSD" {
		return nil, nil
	}
	names, err := remote.Jails(ctx, s.link.plain)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", h.Name(), err)
	}
	return names, nil
}
