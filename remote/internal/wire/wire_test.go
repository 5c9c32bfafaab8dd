package wire

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const mark = "eetuneMARK"

func TestLoaderFitsWhatBootReads(t *testing.T) {
	if n := len(fmt.Sprintf(loader, math.MaxInt64)); n > loaderSize ||
		!strings.Contains(Boot, fmt.Sprintf("count=%d ", loaderSize)) {
		t.Errorf("the loader has %d bytes, and Boot is %s", n, Boot)
	}
}

func TestTruncatedRequestRunsNothing(t *testing.T) {
	request := Request{Script: "echo ran", Mark: mark, Silence: time.Minute, MaxOutput: 100}.Encode("")
	for size := len(request) - 2; size > 0; size -= 97 {
		cmd := exec.Command("/bin/sh", "-c", Boot)
		cmd.Stdin = bytes.NewReader(request[:size])
		if out, _ := cmd.Output(); !bytes.HasSuffix(out, []byte(Ready+"\n")) {
			t.Errorf("%d of %d bytes printed %q", size, len(request), out)
		}
	}
}

func writeInPieces(t *rapid.T, w io.Writer, data []byte) {
	for piece := range slices.Chunk(data, rapid.IntRange(1, 40).Draw(t, "piece")) {
		_, _ = w.Write(piece)
	}
}

func TestReplyRecoversOutputHoweverItArrives(t *testing.T) {
	output := rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{"e", "eetune", "eetuneMAR", ";", "\n", "\x00", "<1>", "x"})),
		func(parts []string) []byte { return []byte(strings.Join(parts, "")) })
	rapid.Check(t, func(t *rapid.T) {
		out, errs, status := output.Draw(t, "stdout"), output.Draw(t, "stderr"), rapid.IntRange(0, 255).Draw(t, "status")
		spare := rapid.IntRange(-1, 1).Draw(t, "spare")
		reply := NewReply(Request{Mark: mark, MaxOutput: max(0, len(out)+len(errs)+spare)})
		stdout, stderr := reply.Streams()
		if rapid.Bool().Draw(t, "terminal") {
			hex := fmt.Sprintf("% x\n", errs)
			at := rapid.IntRange(0, len(hex)).Draw(t, "at")
			writeInPieces(t, stdout, fmt.Appendf(nil, "%s%s ended terminal %s<%d>\n%s ;\nlogout", out, mark, hex[:at], status,
				hex[at:]))
		} else {
			writeInPieces(t, stdout, fmt.Appendf(nil, "%s%s ended pipes <%d> ;\nlogout", out, mark, status))
			writeInPieces(t, stderr, fmt.Appendf(nil, "%s%s ;\nlogout", errs, mark))
		}
		gotOut, gotErrs, gotStatus, state := reply.Result()
		if spare < 0 && len(out)+len(errs) > 0 {
			if state != OverLimit {
				t.Errorf("one byte too many gave state %d", state)
			}
		} else if state != Ended || gotStatus != status || !bytes.Equal(gotOut, out) || !bytes.Equal(gotErrs, errs) {
			t.Errorf("got %q, %q, status %d, state %d", gotOut, gotErrs, gotStatus, state)
		}
	})
}

func FuzzReplyKeepsItsBound(f *testing.F) {
	f.Add([]byte("a\n"+mark+" ended pipes <0> ;"), []byte(mark+" ;"))
	f.Add([]byte(mark+" stopped terminal 6<1>1 ;"), []byte{})
	f.Fuzz(func(t *testing.T, out, errs []byte) {
		reply := NewReply(Request{Mark: mark, MaxOutput: 8})
		stdout, stderr := reply.Streams()
		_, _ = stdout.Write(out)
		_, _ = stderr.Write(errs)
		if gotOut, gotErrs, _, _ := reply.Result(); len(gotOut)+len(gotErrs) > 8 || !bytes.HasPrefix(out, gotOut) {
			t.Errorf("got %q and %q", gotOut, gotErrs)
		}
	})
}
