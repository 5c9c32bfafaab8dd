package capfile

import (
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"os"
	"testing"
)

// recordedDB returns what FreeBSD 13.2's cap_mkdb -l or -b wrote for pages.conf.
func recordedDB(t testing.TB, order string) []byte {
	t.Helper()
	file, err := os.Open("testdata/pages." + order + ".db.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(unzipped)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestReadDB(t *testing.T) {
	text, err := os.ReadFile("testdata/pages.conf")
	if err != nil {
		t.Fatal(err)
	}
	want := maps.Collect(parse(t, text).Compile().DB.Pairs())
	for _, order := range []string{"little", "big"} {
		if db, err := ReadDB(recordedDB(t, order)); err != nil || !maps.Equal(db.pairs, want) {
			t.Errorf("%s-endian: the pairs are not those predicted (%v)", order, err)
		}
	}
	if _, err := ReadDB(recordedDB(t, "little")[:3*4096]); !errors.Is(err, ErrDamagedDB) {
		t.Errorf("a truncated database: %v", err)
	}
	for _, data := range [][]byte{nil, text} {
		if _, err := ReadDB(data); !errors.Is(err, ErrNotDB) {
			t.Errorf("%.10q: %v", data, err)
		}
	}
}

// FuzzReadDB changes two bytes of a real database, mostly in a page's slots.
func FuzzReadDB(f *testing.F) {
	sound := recordedDB(f, "little")
	f.Add(uint8(1), uint8(2), uint16(0xffff))
	f.Fuzz(func(t *testing.T, page, offset uint8, value uint16) {
		data := append([]byte(nil), sound...)
		at := (int(page)*4096 + int(offset)) % (len(data) - 1)
		data[at], data[at+1] = byte(value), byte(value>>8)
		if db, err := ReadDB(data); err == nil && len(db.Differences(db)) > 0 {
			t.Error("a database differs from itself")
		}
	})
}
