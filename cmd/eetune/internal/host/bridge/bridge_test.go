package bridge

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/eetune/eetune/remote"
)

// lend is a stand-in for the action plugin. It runs programs on this machine, and mangles their output as a terminal does.
func lend(t *testing.T) (remote.Runner, io.Closer) {
	calls, toPlugin := io.Pipe()
	fromPlugin, replies := io.Pipe()
	t.Cleanup(func() { toPlugin.Close(); replies.Close() })
	go func() {
		_, _ = io.WriteString(replies, "{}\n")
		for decoder := json.NewDecoder(calls); ; {
			var c call
			if decoder.Decode(&c) != nil {
				return
			}
			cmd := exec.Command("sh", "-c", `eval "$(cat)"`)
			cmd.Stdin = strings.NewReader(c.Program)
			out, _ := cmd.CombinedOutput()
			_ = json.NewEncoder(replies).Encode(reply{Output: "Password: hunter2" +
				strings.ReplaceAll(string(out), "\n", "\r\n") + "Shared connection closed"})
		}
	}()
	bridge, _, err := New(fromPlugin, toPlugin)
	if err != nil {
		t.Fatal(err)
	}
	return bridge.As(AsTask), replies
}

func TestBridgeCarriesScriptsFaithfully(t *testing.T) {
	runner, play := lend(t)
	data := make([]byte, 300<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	result, err := runner.Run(t.Context(), remote.Script{Text: "cat; printf '%s\\n\\n' \"it's \\$odd\" >&2; exit 7", Stdin: data})
	if err != nil || !bytes.Equal(result.Stdout, data) || string(result.Stderr) != "it's $odd\n\n" || result.Status != 7 {
		t.Errorf("got %d bytes, %q, status %d, %v", len(result.Stdout), result.Stderr, result.Status, err)
	}
	for _, flood := range []string{"yes", "yes >&2"} {
		_, err := runner.Run(t.Context(), remote.Script{Text: flood, MaxOutput: 1000})
		if !errors.Is(err, remote.ErrOutputLimit) {
			t.Errorf("%s: got %v", flood, err)
		}
	}
	play.Close()
	if _, err := runner.Run(t.Context(), remote.Script{Text: ":"}); !errors.Is(err, remote.ErrLost) {
		t.Errorf("after the play's end: %v", err)
	}
}

func FuzzUnframe(f *testing.F) {
	f.Add("noise M 68 69\r\nM 0a 30\r\nM")
	f.Fuzz(func(t *testing.T, output string) {
		if result, err := unframe(output, "M", 100); err == nil && len(result.Stdout)+len(result.Stderr) > 100 {
			t.Errorf("%q passed the limit", output)
		}
	})
}
