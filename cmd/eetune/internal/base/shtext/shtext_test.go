package shtext

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

func TestPrintWritesAnyBytes(t *testing.T) {
	random := make([]byte, 40000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	for _, data := range [][]byte{nil, []byte("-n"), []byte("%s\\0001\x001'"), random} {
		cmd := exec.Command("sh")
		cmd.Stdin = strings.NewReader(Print(data))
		if got, err := cmd.Output(); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%.20q came out as %.20q (%v)", data, got, err)
		}
	}
}
