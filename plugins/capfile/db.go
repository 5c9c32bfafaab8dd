package capfile

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// The first byte of a value in the database.
const (
	tagRecord     = "\x00"
	tagUnresolved = "\x01"
	tagAlias      = "\x02"
)

// A DB is the content of a login.conf.db. Where one exists, FreeBSD never looks at the text.
type DB struct {
	pairs map[string]string
}

// Class returns what u gets. An error is a [*LookupError].
func (db *DB) Class(u User) (Class, error) { return resolve(db.lookup, u) }

// Personal returns the record "me", which overrides the user's class, if there is a usable one.
func (db *DB) Personal() (Class, bool) { return personal(db.lookup) }

// Pairs yields the keys and values as they are stored, sorted by key.
func (db *DB) Pairs() iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for _, key := range slices.Sorted(maps.Keys(db.pairs)) {
			if !yield(key, db.pairs[key]) {
				return
			}
		}
	}
}

func (db *DB) lookup(name string) (string, Fault) {
	value := db.pairs[name]
	if key, ok := strings.CutPrefix(value, tagAlias); ok {
		value = db.pairs[key]
	}
	if full, ok := strings.CutPrefix(value, tagRecord); ok {
		return cString(full), ""
	}
	if full, ok := strings.CutPrefix(value, tagUnresolved); ok {
		return cString(full), Unresolved
	}
	return "", absent
}

// Differences returns the sorted names of the records that only one of the
// databases has, or whose fields differ. Indentation does not count.
func (db *DB) Differences(other *DB) []string {
	names := map[string]bool{}
	for _, side := range []*DB{db, other} {
		for key := range side.pairs {
			ours, ourFault := db.lookup(key)
			theirs, theirFault := other.lookup(key)
			if ourFault != theirFault || !slices.Equal(fields(ours), fields(theirs)) {
				names[before(key, "|")] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// fields returns the fields of an expanded record that say something, without the names.
func fields(full string) []string {
	return slices.DeleteFunc(strings.Split(full, ":")[1:], func(field string) bool {
		return strings.Trim(field, " \t") == ""
	})
}
