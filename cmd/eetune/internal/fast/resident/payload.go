package resident

import (
	"archive/zip"
	"bytes"
	"compress/zlib"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// A Module is the script in which Ansible sends a Python module. All that eetune knows of it is that it holds one zip, in base64.
type Module struct {
	// wrapper is the script without the zip, which stood at offset.
	wrapper []byte
	offset  int
	payload *payload
	whole   []byte
}

// A payload is the zip of a module and its module_utils, taken apart so that a file which many zips have is sent once.
type payload struct {
	id      string
	entries []entry
	// between has all the bytes that are no file's, compressed.
	between []byte
}

type entry struct {
	// gap is the number of bytes between this file and the one before.
	gap  int64
	path string
	*file
}

// A file is kept as it lay in the zip.
type file struct {
	hash     string
	data     []byte
	deflated bool
}

// Payloads takes each zip apart once. It is safe for concurrent use, and its zero value is ready.
type Payloads struct {
	payloads sync.Map // by hash, of func() (*payload, error)
	files    sync.Map // by hash, of *file
}

// ErrNoZip is the error for a script that is not a Python module of Ansible's, or is one in another form.
var ErrNoZip = errors.New("the module's wrapper has no zip in base64")

// zipStart is how every zip begins, in base64.
const zipStart = "UEsDB"

// Split finds a script's zip. The module's arguments may hold other zips, but not one with Ansible's own package.
func (p *Payloads) Split(script []byte) (*Module, error) {
	var found *Module
	for start, end := 0, 0; ; {
		i := bytes.Index(script[end:], []byte(zipStart))
		if i < 0 {
			break
		}
		start = end + i
		for end = start; end < len(script) && isBase64[script[end]]; end++ {
		}
		switch zip, err := p.get(script[start:end]); {
		case errors.Is(err, ErrNoZip):
		case err != nil:
			return nil, err
		case found != nil:
			return nil, errors.New("the module's wrapper has more than one zip of Ansible's")
		default:
			found = &Module{slices.Concat(script[:start], script[end:]), start, zip, script}
		}
	}
	if found == nil {
		return nil, ErrNoZip
	}
	return found, nil
}

var isBase64 = func() (is [256]bool) {
	for _, c := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=" {
		is[c] = true
	}
	return is
}()

func (p *Payloads) get(encoded []byte) (*payload, error) {
	id := hash(encoded)
	unpack, _ := p.payloads.LoadOrStore(id, sync.OnceValues(func() (*payload, error) { return p.unpack(id, encoded) }))
	return unpack.(func() (*payload, error))()
}

func hash(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.RawStdEncoding.EncodeToString(sum[:18])
}

// maxSource is the largest file that a resident is given to compile.
const maxSource = 4 << 20

func (p *Payloads) unpack(id string, encoded []byte) (*payload, error) {
	data, err := base64.StdEncoding.Strict().AppendDecode(nil, encoded)
	if err != nil {
		return nil, ErrNoZip
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil || !slices.ContainsFunc(archive.File, func(f *zip.File) bool { return f.Name == "ansible/__init__.py" }) {
		return nil, ErrNoZip
	}
	var between bytes.Buffer
	compressor, unpacked, done := zlib.NewWriter(&between), &payload{id: id}, int64(0)
	for _, each := range archive.File {
		start, err := each.DataOffset()
		if err != nil || start < done || each.CompressedSize64 > uint64(len(data)) ||
			start+int64(each.CompressedSize64) > int64(len(data)) {
			return nil, errors.New("the module's zip is damaged")
		}
		if each.Method != zip.Store && each.Method != zip.Deflate || each.UncompressedSize64 > maxSource {
			return nil, fmt.Errorf("%s in the module's zip is too large, or is compressed in a way that eetune does not know",
				each.Name)
		}
		f := &file{data: bytes.Clone(data[start:][:each.CompressedSize64]), deflated: each.Method == zip.Deflate}
		f.hash = fmt.Sprint(hash(f.data), each.Method)
		known, _ := p.files.LoadOrStore(f.hash, f)
		unpacked.entries = append(unpacked.entries, entry{start - done, each.Name, known.(*file)})
		_, _ = compressor.Write(data[done:start]) // a buffer takes everything
		done = start + int64(len(f.data))
	}
	_, _ = compressor.Write(data[done:])
	compressor.Close()
	unpacked.between = between.Bytes()
	return unpacked, nil
}
