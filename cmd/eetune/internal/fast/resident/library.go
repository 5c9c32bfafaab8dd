package resident

import "github.com/eetune/eetune/cmd/eetune/internal/fast/frame"

// maxLibrary is the size, as sent, past which a resident gets no further payload. It bounds the resident's memory.
const maxLibrary = 2 << 20

var errLibraryFull = NotStarted{Reason: "the resident Python holds enough modules", Stale: true}

// A library is what a resident has been sent.
type library struct {
	has  map[string]bool // the hashes of files and of payloads
	size int
}

func (l *library) full(p *payload) bool { return !l.has[p.id] && l.size > maxLibrary }

// add returns the frames that give the resident what it lacks of a payload.
func (l *library) add(p *payload) (frames []byte) {
	if l.has[p.id] {
		return nil
	}
	if l.has == nil {
		l.has = map[string]bool{}
	}
	var entries [][]any
	for _, e := range p.entries {
		if entries = append(entries, []any{e.gap, e.path, e.hash}); !l.has[e.hash] {
			frames = frame.Append(frames, map[string]any{"op": "file", "hash": e.hash, "deflated": e.deflated}, e.data)
			l.has[e.hash] = true
		}
	}
	frames = frame.Append(frames, map[string]any{"op": "payload", "payload": p.id, "entries": entries}, p.between)
	l.has[p.id], l.size = true, l.size+len(frames)
	return frames
}

// A zipPlace tells the resident which zip goes where in a frame's body.
type zipPlace struct {
	Payload string `json:"payload"`
	Offset  int    `json:"offset"`
}

// sendModule sends what the resident lacks of a module's zip, and then the frame whose header is given that zip's place.
func (r *Resident) sendModule(m *Module, header func(*zipPlace) any) error {
	r.sending.Lock()
	defer r.sending.Unlock()
	if r.library.full(m.payload) {
		return errLibraryFull
	}
	r.write(frame.Append(r.library.add(m.payload), header(&zipPlace{m.payload.id, m.offset}), m.wrapper))
	return nil
}
