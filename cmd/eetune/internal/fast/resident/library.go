package resident

import "github.com/eetune/eetune/cmd/eetune/internal/fast/frame"

// maxLibrary is the size, as sent, past which a resident gets no further payload. It bounds the resident's memory.
const maxLibrary = 1 << 20

// A library is what a resident has been sent.
type library struct {
	has  map[string]bool // the hashes of files and of payloads
	size int
}

func (l *library) full(p *Payload) bool { return !l.has[p.id] && l.size > maxLibrary }

// add returns the frames that give the resident what it lacks of a payload.
func (l *library) add(p *Payload) (frames []byte) {
	if l.has[p.id] {
		return nil
	}
	if l.has == nil {
		l.has = map[string]bool{}
	}
	hashes := map[string]string{}
	for path, f := range p.files {
		if hashes[path] = f.hash; !l.has[f.hash] {
			frames = frame.Append(frames, map[string]any{"op": "file", "hash": f.hash, "deflated": f.deflated}, f.data)
			l.has[f.hash] = true
		}
	}
	frames = frame.Append(frames, map[string]any{"op": "payload", "payload": p.id, "files": hashes}, nil)
	l.has[p.id], l.size = true, l.size+len(frames)
	return frames
}
