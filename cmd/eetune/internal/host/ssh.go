package host

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/remote/ssh"
)

// sshOptions reports whether the route starts with ssh, and how.
func (s *Site) sshOptions(spec *inventory.Host) (ssh.Options, bool) {
	address := value(spec.Address)
	switch spec.Kind() {
	case "ssh":
	case "sshjail":
		_, address, _ = strings.Cut(address, "@")
	case "jailexec":
		address = cmp.Or(spec.Inner.JailHost, address)
	default:
		return ssh.Options{}, false
	}
	from := spec.SSH
	o := ssh.Options{
		Host: address, Port: value(spec.Port), User: value(spec.User),
		KeyFile: from.KeyFile, KeyText: []byte(from.KeyText), KeyPassphrase: []byte(from.KeyPassphrase), Agent: from.Agent,
		Password: s.password(from.Password, s.Inventory.Password), PasswordPrompt: from.PasswordPrompt,
		PasswordMechanism: from.PasswordMechanism, PKCS11Provider: from.PKCS11Provider,
		Args: from.Args, CommonArgs: from.CommonArgs, ExtraArgs: from.ExtraArgs, Executable: from.Executable, ControlPath: from.ControlPath,
		HostKeyChecking: from.HostKeyChecking, Timeout: time.Duration(from.Timeout) * time.Second, System: s.SystemSSH,
	}
	if from.UnknownOption != "" {
		o.Args, o.CommonArgs, o.ExtraArgs, o.System = from.BuiltArguments, "", "", true
		if o.Password != nil {
			o.Args = strings.Replace(o.Args, inventory.WithoutPassword, "", 1)
		}
	}
	return o, true
}

// silentMaster returns the socket of Ansible's ssh master for a host, if its server no longer answers.
func (s *Site) silentMaster(ctx context.Context, spec *inventory.Host) string {
	if options, overSSH := s.sshOptions(spec); overSSH && s.Bridge == nil && spec.Error == "" {
		return s.Dialer.SilentMaster(ctx, options)
	}
	return ""
}

// stopMaster makes Ansible's next task log in afresh. A play's own connection is reset by the bridge.
func (s *Site) stopMaster(ctx context.Context, spec *inventory.Host) error {
	if options, overSSH := s.sshOptions(spec); overSSH && s.Bridge == nil {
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
