// Package serve turns a backend into a plugin program.
package serve

import (
	"os"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/protocol"
)

// Main serves backend until eetune ends. Call it first in main, before anything
// is printed to stdout. What the backend prints to stderr goes to eetune's debug log.
func Main(backend plugins.Backend) {
	go exitWithParent(os.Getppid())
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: protocol.Handshake,
		Plugins:         protocol.Plugins(backend),
		GRPCServer:      protocol.NewServer,
		Logger:          hclog.New(&hclog.LoggerOptions{Level: hclog.Error}),
	})
}

// exitWithParent covers a controller that was killed. Pdeathsig would also fire
// when the thread that started the plugin ends.
func exitWithParent(parent int) {
	for os.Getppid() == parent {
		time.Sleep(250 * time.Millisecond)
	}
	// eetune gives each plugin a process group, so this also ends the plugin's children.
	_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL)
	os.Exit(1)
}
