package resident

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/eetune/eetune/cmd/eetune/internal/fast/resident/standin"
)

// joined puts a module together again, as a resident does.
func joined(m *Module) []byte {
	compressed, _ := zlib.NewReader(bytes.NewReader(m.payload.between))
	between, _ := io.ReadAll(compressed)
	var archive []byte
	for _, e := range m.payload.entries {
		archive, between = slices.Concat(archive, between[:e.gap], e.data), between[e.gap:]
	}
	return slices.Concat(m.wrapper[:m.offset], base64.StdEncoding.AppendEncode(nil, append(archive, between...)),
		m.wrapper[m.offset:])
}

func TestAModuleComesApartAndTogetherAgain(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var payloads Payloads
	for range 50 {
		noise := make([]byte, random.IntN(3000))
		for i := range noise {
			noise[i] = byte(random.IntN(1 + i%256))
		}
		// The arguments may hold a zip too, or what only begins like one.
		arguments := []string{"", zipStart, zipStart + "AAA=", standin.Zip(map[string]string{"a": "b"})}[random.IntN(4)]
		script := standin.Wrapper(map[string]string{"ansible/modules/m.py": string(noise)}, arguments)
		if m, err := payloads.Split(script); err != nil || !bytes.Equal(joined(m), script) || len(m.wrapper) > 1000 {
			t.Fatalf("with the arguments %q: %v", arguments, err)
		}
	}
}

func TestAScriptNeedsExactlyOneZipOfAnsibles(t *testing.T) {
	var payloads Payloads
	if _, err := payloads.Split([]byte("#!/bin/sh\necho " + zipStart)); !errors.Is(err, ErrNoZip) {
		t.Errorf("without a zip: %v", err)
	}
	if m, err := payloads.Split(standin.Wrapper(nil, standin.Zip(map[string]string{"ansible/__init__.py": ""}))); err == nil {
		t.Errorf("of two zips, it took the one at %d", m.offset)
	}
}

func TestAFileThatTwoModulesHaveIsSentOnce(t *testing.T) {
	var payloads Payloads
	var sent library
	shared, _ := io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{}), 50_000))
	var sizes []int
	for _, module := range []string{"first", "second", "first"} {
		files := map[string]string{"ansible/shared.py": string(shared), "ansible/modules/m.py": module}
		m, err := payloads.Split(standin.Wrapper(files, ""))
		if err != nil {
			t.Fatal(err)
		}
		sizes = append(sizes, len(sent.add(m.payload)))
	}
	if sizes[0] < len(shared) || sizes[1] > 2000 || sizes[2] != 0 {
		t.Errorf("three modules took %v bytes", sizes)
	}
}

func FuzzSplit(f *testing.F) {
	f.Add(standin.Wrapper(map[string]string{"ansible/modules/m.py": "pass"}, "{}"))
	f.Fuzz(func(t *testing.T, script []byte) {
		if m, err := new(Payloads).Split(script); err == nil && !bytes.Equal(joined(m), script) {
			t.Error("the script did not come together again")
		}
	})
}
