package relay

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

// Command is the hidden command with which the connection plugin starts a relay.
const Command = "relay"

// settings are the command's one argument, in JSON.
type settings struct {
	Protocol  int
	Run       int
	Linger    string
	SystemSSH bool `json:"system_ssh"`
}

// Main prints the address of a relay's socket. Unless that is a lingering relay's, it then serves there.
func Main(argument string) error {
	var s settings
	err := json.Unmarshal([]byte(argument), &s)
	if err != nil || s.Protocol != protocol && s.Protocol != storedProtocol || s.Run <= 0 {
		return fmt.Errorf("this eetune speaks version %d of the fast connection, and the plugin does not; "+
			"upgrade the older one", protocol)
	}
	// Most of its memory is the logins' buffers, which stay. With few hosts it would collect after every other module,
	// so the heap is given a floor, which is never touched.
	debug.SetGCPercent(50)
	floor := make([]byte, 24<<20)
	defer runtime.KeepAlive(floor)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	r := &relay{logins: newLogins(s.SystemSSH), runs: map[int]*run{}}
	if s.Linger != "" {
		if r.linger, err = time.ParseDuration(s.Linger); err != nil {
			return fmt.Errorf("%q is no time to linger for; write one such as 10m", s.Linger)
		}
	}
	record := lingerRecord(s)
	if address, err := os.Readlink(record); r.linger > 0 && err == nil {
		if _, err := ask(address, request{Op: "begin", Run: s.Run, Linger: r.linger}); err == nil {
			_, err = fmt.Println(address)
			return err
		}
	}

	listener, err := listen()
	if err != nil {
		return fmt.Errorf("the relay has no place for its socket: %w; set TMPDIR", err)
	}
	address := listener.Addr().String()
	if r.linger > 0 {
		if err := writeRecord(record, address); err != nil {
			r.linger = 0 // no later run could find it
		}
	}
	r.lingered = r.linger > 0
	r.runOf(s.Run)
	fmt.Println(address)
	r.serve(listener, ctx.Done())
	listener.Close()
	if own, _ := os.Readlink(record); own == address {
		os.Remove(record)
	}
	os.RemoveAll(filepath.Dir(address))
	r.close()
	return nil
}

// listen puts the socket in a folder that only this user can enter.
func listen() (net.Listener, error) {
	const longestParent = 60 // a socket's whole path has about 100 bytes
	parent := os.TempDir()
	if len(parent) > longestParent || !filepath.IsAbs(parent) {
		parent = "/tmp"
	}
	dir, err := os.MkdirTemp(parent, "eetune-relay")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	if err != nil {
		os.Remove(dir)
	}
	return listener, err
}
