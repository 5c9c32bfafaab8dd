package route

import (
	"strings"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/remote/ssh"
)

// SSHOptions reports whether the route starts with ssh, and how.
func (c *Connector) SSHOptions(spec *inventory.Host) (ssh.Options, bool) {
	kind := KindOf(spec)
	if !kind.OverSSH() {
		return ssh.Options{}, false
	}
	from := spec.SSH
	o := ssh.Options{
		Host: kind.sshHost(spec), Port: value(spec.Port), User: value(spec.User),
		KeyFile: from.KeyFile, KeyText: []byte(from.KeyText), KeyPassphrase: []byte(from.KeyPassphrase), Agent: from.Agent,
		Password: c.password(from.Password, c.Password), PasswordPrompt: from.PasswordPrompt,
		PasswordMechanism: from.PasswordMechanism, PKCS11Provider: from.PKCS11Provider,
		Args: from.Args, CommonArgs: from.CommonArgs, ExtraArgs: from.ExtraArgs, Executable: from.Executable,
		ControlPath:     from.ControlPath,
		HostKeyChecking: from.HostKeyChecking, Timeout: time.Duration(from.Timeout) * time.Second, System: c.SystemSSH,
	}
	if from.UnknownOption != "" {
		o.Args, o.CommonArgs, o.ExtraArgs, o.System = from.BuiltArguments, "", "", true
		if o.Password != nil {
			o.Args = strings.Replace(o.Args, inventory.WithoutPassword, "", 1)
		}
	}
	return o, true
}
