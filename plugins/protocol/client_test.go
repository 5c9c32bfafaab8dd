package protocol

import (
	"testing"
	"time"

	"github.com/hashicorp/go-plugin"

	"github.com/eetune/eetune/plugins"
)

// watched is a backend that tells when it has been asked what it is.
type watched chan struct{}

func (w watched) Info() plugins.Info {
	close(w)
	return plugins.Info{Name: "watched"}
}

func TestThePluginIsAskedOnlyOnceTheWayBackIsOpen(t *testing.T) {
	asked := make(watched)
	conn, server := plugin.TestPluginGRPCConn(t, true, Plugins(asked))
	defer server.Stop()
	dispensed, err := conn.Dispense(Name)
	if err != nil {
		t.Fatal(err)
	}
	client := dispensed.(*Client)

	client.broker.Lock() // delays the listener, as a busy controller does
	described := make(chan error)
	go func() {
		_, err := client.Describe(t.Context())
		described <- err
	}()
	select {
	case <-asked:
		t.Error("the plugin learned the broker id before anything listened on it")
	case <-time.After(200 * time.Millisecond):
	}
	client.broker.Unlock()
	if err := <-described; err != nil {
		t.Error(err)
	}
}
