//go:build linux

package main

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/eetune/eetune/plugins/capfile"
)

// capMkdb rests on capfile's prediction, which other tests hold to the real program.
func capMkdb(c call) error {
	if len(c.operands) != 1 || c.has('b') {
		return untaught(c.args...)
	}
	input := c.operands[0]
	output := cmp.Or(c.options['f'], input) + ".db"
	if err := os.WriteFile(output, nil, 0o666); err != nil {
		return err
	}
	if _, err := readDB(input + ".db"); err == nil {
		return untaught("copying old records from a database beside the input")
	}
	file, err := readText(input)
	if err != nil {
		return errors.Join(fmt.Errorf("file argument: %w", err), os.Remove(output))
	}
	result := file.Compile()
	for _, line := range result.Stderr {
		fmt.Fprintln(os.Stderr, line)
	}
	if result.DB == nil {
		return errors.Join(exitError{status: result.Status}, os.Remove(output))
	}
	if c.has('v') {
		fmt.Printf("cap_mkdb: %d capability records\n", result.Records)
	}
	data, err := encode(result.DB)
	if err != nil {
		return err
	}
	return os.WriteFile(output, data, 0o666)
}

func readText(path string) (*capfile.File, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return capfile.Parse(data)
}

func readDB(path string) (*capfile.DB, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return capfile.ReadDB(data)
}

// encode lays a database out as hash(3) does, with one bucket and a page for each pair.
func encode(db *capfile.DB) ([]byte, error) {
	const pageSize, slotsSize = 4096, 16
	data := make([]byte, pageSize)
	var pairs uint32
	for key, value := range db.Pairs() {
		keyAt := pageSize - len(key)
		valueAt := keyAt - len(value)
		if valueAt < slotsSize {
			return nil, untaught("a record of more than a page")
		}
		pairs++
		page := make([]byte, pageSize)
		for i, slot := range []int{4, keyAt, valueAt, int(pairs), 0} { // two more slots lead to the next page
			binary.LittleEndian.PutUint16(page[2*i:], uint16(slot))
		}
		copy(page[keyAt:], key)
		copy(page[valueAt:], value)
		data = append(data, page...)
	}
	for word, value := range map[int]uint32{0: 0x061561, 1: 2, 2: 1234, 3: pageSize, 14: pairs, 15: 1} {
		binary.BigEndian.PutUint32(data[4*word:], value) // magic, version, byte order, page size, keys, header pages
	}
	return data, nil
}
