package facts

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// A Limit is one side of a resource limit. In JSON it is a number or "unlimited".
type Limit int64

// Unlimited compares above every other Limit.
const Unlimited Limit = math.MaxInt64

// An Rlimit is a resource limit.
type Rlimit struct {
	Soft Limit `json:"soft"`
	Hard Limit `json:"hard"`
}

func (l Limit) String() string {
	if l == Unlimited {
		return "unlimited"
	}
	return humanize.Comma(int64(l))
}

// MarshalJSON implements [json.Marshaler].
func (l Limit) MarshalJSON() ([]byte, error) {
	if l == Unlimited {
		return json.Marshal(l.String())
	}
	return json.Marshal(int64(l))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (l *Limit) UnmarshalJSON(data []byte) error {
	if string(data) == `"unlimited"` {
		*l = Unlimited
		return nil
	}
	return json.Unmarshal(data, (*int64)(l))
}

// procLimits names the rows of /proc/self/limits.
var procLimits = map[string]string{
	"Max cpu time": "cpu", "Max file size": "fsize", "Max data size": "data", "Max stack size": "stack",
	"Max core file size": "core", "Max resident set": "rss", "Max processes": "nproc", "Max open files": "nofile",
	"Max locked memory": "memlock", "Max address space": "as", "Max file locks": "locks",
	"Max pending signals": "sigpending", "Max msgqueue size": "msgqueue", "Max nice priority": "nice",
	"Max realtime priority": "rtprio", "Max realtime timeout": "rttime",
}

// ulimitFlags names the flags of the BSD shells' ulimit, with the unit that each prints in.
var ulimitFlags = map[string]struct {
	name string
	unit Limit
}{
	"t": {"cpu", 1}, "f": {"fsize", 512}, "d": {"data", 1024}, "s": {"stack", 1024}, "c": {"core", 512},
	"m": {"rss", 1024}, "l": {"memlock", 1024}, "u": {"nproc", 1}, "n": {"nofile", 1}, "v": {"as", 1024},
	"w": {"swap", 1024}, "b": {"sbsize", 1}, "k": {"kqueues", 1}, "o": {"umtxp", 1},
}

func parseLimits(procRows, ulimitRows []string) map[string]Rlimit {
	limits := map[string]Rlimit{}
	add := func(name string, values []string, unit Limit) {
		if name == "" || len(values) < 2 {
			return
		}
		soft, softOK := parseLimit(values[0], unit)
		hard, hardOK := parseLimit(values[1], unit)
		if softOK && hardOK {
			limits[name] = Rlimit{soft, hard}
		}
	}
	for _, row := range procRows {
		label, values, _ := strings.Cut(row, "  ")
		add(procLimits[label], strings.Fields(values), 1)
	}
	for _, row := range ulimitRows {
		flag, values, _ := strings.Cut(row, " ")
		add(ulimitFlags[flag].name, strings.Fields(values), ulimitFlags[flag].unit)
	}
	return limits
}

func parseLimit(text string, unit Limit) (Limit, bool) {
	n, err := strconv.ParseUint(text, 10, 64)
	if text == "unlimited" || err == nil && n > uint64(Unlimited/unit) {
		return Unlimited, true
	}
	return Limit(n) * unit, err == nil
}
