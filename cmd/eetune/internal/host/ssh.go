package host

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
)

// silentMaster returns the socket of Ansible's ssh master for a host, if its server no longer answers.
func (s *Site) silentMaster(ctx context.Context, spec *inventory.Host) string {
	if options, overSSH := s.connector().SSHOptions(spec); overSSH && s.Bridge == nil && spec.Error == "" {
		return s.Dialer.SilentMaster(ctx, options)
	}
	return ""
}

// stopMaster makes Ansible's next task log in afresh. A play's own connection is reset by the bridge.
func (s *Site) stopMaster(ctx context.Context, spec *inventory.Host) error {
	if options, overSSH := s.connector().SSHOptions(spec); overSSH && s.Bridge == nil {
		return s.Dialer.StopMaster(ctx, options)
	}
	return nil
}

// StopSilentMasters stops the ssh masters on which these hosts' tasks would hang, and says what it did.
func (s *Site) StopSilentMasters(ctx context.Context, specs []*inventory.Host) (notes []string) {
	var mu sync.Mutex
	var group errgroup.Group
	// Each silent master costs the whole wait, but too many ssh processes at once would make a healthy one look silent.
	group.SetLimit(50)
	for _, spec := range specs {
		group.Go(func() error {
			if spec.Skip || s.silentMaster(ctx, spec) == "" {
				return nil
			}
			note := fmt.Sprintf("%s: stopped Ansible's ssh master, whose server no longer answered", spec.Name)
			if err := s.stopMaster(ctx, spec); err != nil {
				note = fmt.Sprintf("%s: %v", spec.Name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			notes = append(notes, note)
			return nil
		})
	}
	_ = group.Wait() // failures are among the notes
	return notes
}
