package frame

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

type header struct{ ID int }

func TestFramesArriveAsSentThroughPipesAndNoisyTerminals(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	var bodies [][]byte
	var pipe, terminal []byte
	for id := range 200 {
		body := make([]byte, rand.New(random).IntN(3*lineBytes))
		_, _ = random.Read(body)
		bodies, pipe = append(bodies, body), Append(pipe, header{id}, body)
		terminal = append(append(terminal, ForTerminal(Append(nil, header{id}, body))...), "Broadcast message\r\nfrom root"...)
	}
	for name, r := range map[string]io.Reader{
		"pipe": iotest.HalfReader(bytes.NewReader(pipe)), "terminal": FromTerminal(bytes.NewReader(terminal)),
	} {
		for id, want := range bodies {
			var got header
			if body, err := Read(r, &got, Limits{100, 3 * lineBytes}); err != nil || got.ID != id || !bytes.Equal(body, want) {
				t.Fatalf("%s: frame %d came as %d, with %d of %d bytes: %v", name, id, got.ID, len(body), len(want), err)
			}
		}
	}
}

func TestRubbishIsRefused(t *testing.T) {
	for name, r := range map[string]io.Reader{
		"text":            strings.NewReader("Welcome to this host\n"),
		"a long body":     bytes.NewReader(Append(nil, header{}, make([]byte, 11))),
		"no JSON":         strings.NewReader("\x00\x00\x00\x01\x00\x00\x00\x00{"),
		"no base64":       FromTerminal(strings.NewReader(linePrefix + "!!!!\n")),
		"noise unlimited": FromTerminal(rand.NewChaCha8([32]byte{})),
	} {
		if _, err := Read(r, new(header), Limits{10, 10}); !errors.Is(err, ErrBadFrame) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(Append(nil, header{1}, []byte("body")))
	f.Add(ForTerminal(Append(nil, header{1}, []byte("body"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, r := range []io.Reader{bytes.NewReader(data), FromTerminal(bytes.NewReader(data))} {
			if body, err := Read(r, new(header), Limits{64, 64}); err == nil && (len(body) > 64 || len(body) > len(data)) {
				t.Errorf("a body of %d bytes came out", len(body))
			}
		}
	})
}
