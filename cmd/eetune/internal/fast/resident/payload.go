package resident

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
)

// A Payload is the zip of a module and its module_utils.
type Payload struct {
	id    string
	files map[string]*file // by path
	// respawns says that the module may start again under another Python, which needs the zip on disk.
	respawns bool
}

// A file is kept as it lay in the zip.
type file struct {
	hash     string
	data     []byte
	deflated bool
}

// Payloads unpacks each zip once, and keeps one copy of the files that they share.
// It is safe for concurrent use, and its zero value is ready.
type Payloads struct {
	payloads sync.Map // by hash, of func() (*Payload, error)
	files    sync.Map // by hash, of *file
}

func (p *Payloads) get(encoded []byte) (*Payload, error) {
	id := hash(encoded)
	unpack, _ := p.payloads.LoadOrStore(id, sync.OnceValues(func() (*Payload, error) { return p.unpack(id, encoded) }))
	return unpack.(func() (*Payload, error))()
}

func hash(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.RawStdEncoding.EncodeToString(sum[:18])
}

// maxSource is the largest file that a resident is given to compile.
const maxSource = 4 << 20

func (p *Payloads) unpack(id string, encoded []byte) (*Payload, error) {
	data, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return nil, errUnknownWrapper
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, errUnknownWrapper
	}
	payload := &Payload{id: id, files: map[string]*file{}}
	for _, entry := range archive.File {
		if !strings.HasSuffix(entry.Name, ".py") || entry.Method != zip.Store && entry.Method != zip.Deflate || entry.UncompressedSize64 > maxSource {
			return nil, fmt.Errorf("the module's zip has %s, which only Python can unpack", entry.Name)
		}
		f := &file{deflated: entry.Method == zip.Deflate}
		if f.data, err = readAll(entry.OpenRaw()); err != nil {
			return nil, errUnknownWrapper
		}
		f.hash = fmt.Sprint(hash(f.data), entry.Method)
		if known, found := p.files.Load(f.hash); found {
			f = known.(*file)
		} else if err := checkSource(entry); err != nil {
			return nil, err
		} else {
			p.files.Store(f.hash, f)
		}
		payload.files[entry.Name] = f
	}
	payload.respawns = payload.files["ansible/module_utils/common/respawn.py"] != nil
	return payload, nil
}

// readsItself has the signs of code that looks for its own files on disk, where a resident has none.
var readsItself = []string{"__file__", "__loader__", "__path__", "_modlib_path", "get_data(", "importlib.resources", "resource_string", "zipimport"}

// checkedUses lists the files of ansible-core that have one of those signs, and need no file for it.
var checkedUses = []string{
	"ansible/__init__.py", "ansible/module_utils/__init__.py", "ansible/module_utils/basic.py", "ansible/module_utils/six/__init__.py",
	"ansible/module_utils/common/respawn.py", "ansible/module_utils/urls.py",
}

func checkSource(entry *zip.File) error {
	if slices.Contains(checkedUses, entry.Name) || strings.HasPrefix(entry.Name, "ansible/module_utils/_internal/") {
		return nil
	}
	source, err := readAll(entry.Open())
	if err != nil {
		return errUnknownWrapper
	}
	for _, sign := range readsItself {
		if bytes.Contains(source, []byte(sign)) {
			return fmt.Errorf("%s uses %s, and so may read the module's own files", entry.Name, strings.TrimSuffix(sign, "("))
		}
	}
	return nil
}

func readAll[R io.Reader](r R, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
