package ssh

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func TestLoginMarkTakesOutOnlyItsLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		noise := rapid.StringOf(rapid.SampledFrom([]rune("eetun-\r\n")))
		before, after := noise.Draw(t, "before"), noise.Draw(t, "after")+markText+"\n"
		input := []byte(before + markText + rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end") + after)
		var out bytes.Buffer
		mark := &loginMark{next: &out}
		for len(input) > 0 {
			n := rapid.IntRange(1, len(input)).Draw(t, "length")
			_, _ = mark.Write(input[:n]) // a buffer does not fail
			input = input[n:]
		}
		if out.String() != before+after || !mark.seen.Load() {
			t.Fatalf("got %q", &out)
		}
	})
}
