package ssh_test

import (
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eetune/eetune/remote/ssh"
	"github.com/eetune/eetune/testinfra/lab"
)

func TestSilentMaster(t *testing.T) {
	w := newFixture(t)
	// The probe runs "exit", for which this profile is slower than any wait.
	host := w.start(t, lab.Spec{Setup: `echo '[ "$BASH_EXECUTION_STRING" != exit ] || sleep 100' >/home/lab/.bashrc`})
	for name, set := range map[string]func(o *ssh.Options, path string){
		"ansible": func(o *ssh.Options, path string) { o.ControlPath = path },
		"own": func(o *ssh.Options, path string) {
			o.CommonArgs = "-o ControlPath=" + strings.Replace(path, "lab-", "%r-", 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var frozen atomic.Bool
			o, d, socket := relay(t, host, func() bool { return true }, &frozen), w.dialer(t), w.keys+"/lab-"+name
			set(&o, socket)
			if got := d.SilentMaster(t.Context(), o); got != "" || d.StopMaster(t.Context(), o) != nil {
				t.Errorf("without a master: got %q", got)
			}
			task := "ssh -o ControlMaster=auto -o ControlPersist=60 -S " + socket + " " + o.ExtraArgs + " -p " +
				strconv.Itoa(o.Port) + " " + o.Host + " true >/dev/null 2>&1"
			w.sh(t, task)
			if got := d.SilentMaster(t.Context(), o); got != "" {
				t.Errorf("with a healthy master: got %q", got)
			}
			alive := "ssh -S " + socket + " -O check host"
			w.sh(t, alive)

			frozen.Store(true)
			o.Timeout = time.Second
			if got := d.SilentMaster(t.Context(), o); got != socket {
				t.Errorf("with a silent master: got %q", got)
			}
			w.sh(t, "sleep 0.3; "+alive) // asking must not end the master, on which another playbook may be waiting
			if err := d.StopMaster(t.Context(), o); err != nil {
				t.Error(err)
			}
			if _, err := os.Stat(socket); err == nil {
				t.Error("the socket is still there")
			}
		})
	}
}
