// Package frame is the wire format of the fast connection, between the connection plugin and
// the relay, and between the relay and a resident Python.
//
// A frame is two lengths of four bytes each, a header in JSON, and a body of any bytes.
package frame

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// ErrBadFrame means that what came is no frame, or one past the limits.
var ErrBadFrame = errors.New("the answer is not in eetune's format")

// Limits are the longest header and body that a reader takes.
type Limits struct{ Header, Body int }

// Append adds a frame to dst. The header must be a value that JSON can hold.
func Append(dst []byte, header any, body []byte) []byte {
	text, err := json.Marshal(header)
	if err != nil {
		panic(err)
	}
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(text)))
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(body)))
	return append(append(dst, text...), body...)
}

// Read decodes the next frame's header into header, and returns its body.
func Read(r io.Reader, header any, limits Limits) ([]byte, error) {
	var lengths [8]byte
	if _, err := io.ReadFull(r, lengths[:]); err != nil {
		return nil, err
	}
	headerSize, bodySize := int64(binary.BigEndian.Uint32(lengths[:4])), int64(binary.BigEndian.Uint32(lengths[4:]))
	if headerSize > int64(limits.Header) || bodySize > int64(limits.Body) {
		return nil, ErrBadFrame
	}
	data := make([]byte, headerSize+bodySize)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data[:headerSize], header); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadFrame, err)
	}
	return data[headerSize:], nil
}

// On a terminal, frames travel as lines of base64 behind this prefix. A terminal may act on
// other bytes, and the system may write its own messages to one.
const linePrefix = "eetune:"

// lineBytes is the most that one line encodes. A line of that length fits a reader's buffer.
const lineBytes = 3000

// ForTerminal encodes frames for a terminal.
func ForTerminal(frames []byte) (lines []byte) {
	for len(frames) > 0 {
		n := min(len(frames), lineBytes)
		lines = base64.StdEncoding.AppendEncode(append(lines, "\n"+linePrefix...), frames[:n])
		lines, frames = append(lines, '\n'), frames[n:]
	}
	return lines
}

// maxNoise is the most that a terminal may show between two lines of frames.
const maxNoise = 64 << 10

// FromTerminal returns the frames that [ForTerminal] encoded, and passes over any other lines.
func FromTerminal(r io.Reader) io.Reader { return &terminalReader{lines: bufio.NewReader(r)} }

type terminalReader struct {
	lines   *bufio.Reader
	decoded []byte
}

func (t *terminalReader) Read(p []byte) (int, error) {
	for noise := 0; len(t.decoded) == 0; {
		line, err := t.lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return 0, err
		}
		if text, ours := bytes.CutPrefix(line, []byte(linePrefix)); ours {
			if t.decoded, err = base64.StdEncoding.AppendDecode(nil, text); err != nil {
				return 0, ErrBadFrame
			}
		}
		if noise += len(line); noise > maxNoise {
			return 0, ErrBadFrame
		}
	}
	n := copy(p, t.decoded)
	t.decoded = t.decoded[n:]
	return n, nil
}
