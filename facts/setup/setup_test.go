package setup

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// A run in which two mounts are asked at once, one never answers, and the collector gives up on it.
const log = `{"event":"started","at":100.02,"python":"3.11.2"}
{"event":"begin","id":1,"at":100.3,"kind":"collector","name":"hardware"}
{"event":"begin","id":2,"at":100.3,"kind":"command","name":"lsblk","detail":"lsblk --list"}
{"event":"spawned","id":2,"at":100.4}
{"event":"end","id":2,"at":100.5}
{"event":"begin","id":3,"at":100.5,"kind":"mount","name":"/dead"}
{"event":"begin","id":4,"at":100.5,"kind":"mount","name":"/"}
{"event":"end","id":4,"at":100.501}
{"event":"end","id":1,"at":110.5}
{"event":"recompiled","began":110.6,"at":110.8}
{"event":"begin","id":5,"at`

const summaryLine = `{"began": 100, "ended": 110.9, "cpu": 0.7}`

func TestProfile(t *testing.T) {
	p, facts, err := parseRun([]byte("a wrapper's greeting\n" + summaryLine + "\x00" + log +
		"\x00\n{\"ansible_facts\": {\"ansible_fqdn\": \"web\"}}\x00"))
	if err != nil || len(facts) != 1 {
		t.Fatal(facts, err)
	}
	got := fmt.Sprintln(p.Wall, p.CPU, p.Start, p.Imports, p.Exit, p.Compile, p.FQDN)
	if got != "10.7 s 500 ms 20 ms 280 ms 200 ms 200 ms web\n" {
		t.Errorf("got %s", got)
	}
	want := []Step{
		{Kind: Mount, Name: "/dead", Count: 1, Time: 10000, Slowest: 10000, Unfinished: true},
		{Kind: Command, Name: "lsblk", Count: 1, Time: 200, Spawn: 100, Slowest: 200, Detail: "lsblk --list"},
		{Kind: Mount, Count: 1, Time: 1, Slowest: 1},
	}
	if !slices.Equal(p.Collectors[0].Steps, want) {
		t.Errorf("steps %+v", p.Collectors[0].Steps)
	}
}

func TestFailedSetupSaysWhy(t *testing.T) {
	_, _, err := parseRun([]byte(summaryLine + "\x00" + log + "\x00\x00Traceback\nSyntaxError: invalid syntax\n"))
	if err == nil || !strings.Contains(err.Error(), "Python 3.11.2: SyntaxError") {
		t.Errorf("got %v", err)
	}
}

func TestThousandsOfCallsStayBoundedAndWithinTheirCollector(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var b strings.Builder
	b.WriteString(`{"event":"begin","id":1,"at":1,"kind":"collector","name":"hardware"}` + "\n")
	for id, at := 2, 1.0; id < 5000; id, at = id+1, at+random.Float64()/100 {
		fmt.Fprintf(&b, `{"event":"begin","id":%d,"at":%f,"kind":"mount","name":"/m%[1]d"}`+"\n"+
			`{"event":"end","id":%[1]d,"at":%[3]f}`+"\n", id, at, at+random.Float64()/5)
	}
	c := buildProfile(summary{Began: 1, Ended: 20, Stalled: true}, []byte(b.String())).Collectors[0]
	if len(c.Steps) != maxSteps || !c.Unfinished ||
		slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Time > c.Time || s.Slowest > s.Time }) {
		t.Errorf("got %+v", c)
	}
}

func TestThreadsThatOutlastTheirCollectorAreNotChargedToTheNext(t *testing.T) {
	p := buildProfile(summary{Began: 100, Ended: 112}, []byte(`{"event":"started","at":100}
{"event":"begin","id":1,"thread":1,"at":100,"kind":"collector","name":"hardware"}
{"event":"begin","id":2,"thread":2,"at":101,"kind":"command","name":"udevadm"}
{"event":"end","id":1,"at":110}
{"event":"begin","id":3,"thread":1,"at":110,"kind":"collector","name":"network"}
{"event":"begin","id":4,"thread":2,"at":110.1,"kind":"command","name":"udevadm"}
{"event":"begin","id":5,"thread":1,"at":110.2,"kind":"command","name":"ip"}
{"event":"begin","id":6,"thread":6,"at":110.3,"kind":"command","name":"ethtool"}
{"event":"end","id":3,"at":111}
`))
	var got []string
	for _, c := range p.Collectors {
		for _, step := range c.Steps {
			got = append(got, fmt.Sprint(c.Name, " ", step.Name, " ", step.Count))
		}
	}
	if want := "hardware udevadm 1, network ip 1, network ethtool 1"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func decode(t *testing.T, text string) (f Facts) {
	if err := json.Unmarshal([]byte(text), &f); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestLost(t *testing.T) {
	all := decode(t, `{"ansible_local": {}, "ansible_interfaces": ["veth-1"], "ansible_veth_1": {"device": "veth-1"}}`)
	for text, want := range map[string]string{
		`{"ansible_interfaces": []}`: "[ansible_local]",
		`{"ansible_local": {}}`:      "[ansible_interfaces ansible_veth_1]",
	} {
		if got := fmt.Sprint(all.Lost(decode(t, text))); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestChanged(t *testing.T) {
	run := func(text string) Facts { return decode(t, text) }
	const shape = `{"ansible_fqdn": %q, "ansible_counter": %d, "ansible_date_time": {"epoch": %[3]d}, "ansible_env": {"SSH_CLIENT": "%[3]d"%s},
		"ansible_interfaces": %s, "ansible_mounts": [{"mount": "/a.b", "device": "d", "size_available": %[3]d}]}`
	before := []Facts{run(fmt.Sprintf(shape, "web", 1, 1, "", `["a","b"]`)),
		run(fmt.Sprintf(shape, "web", 2, 1, "", `["a","b"]`))}
	after := []Facts{run(fmt.Sprintf(shape, "web.example", 3, 2, `,"NEW":""`, `["b","a"]`))}
	if got := Changed(before, after); !slices.Equal(got, []string{"ansible_env.NEW", "ansible_fqdn"}) {
		t.Errorf("got %v", got)
	}

	busy := run(`{"ansible_interfaces": ["lo", "veth1"], "ansible_lo": {"mtu": 1}, "ansible_veth1": {"mtu": 1, "active": true}}`)
	for text, want := range map[string]int{
		`{"ansible_interfaces": ["lo"], "ansible_lo": {"mtu": 1}}`: 0,
		`{"ansible_interfaces": ["lo"], "ansible_lo": {"mtu": 2}}`: 1,
		`{"ansible_interfaces": []}`:                               4,
	} {
		if got := Changed([]Facts{busy}, []Facts{run(text)}); len(got) != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func FuzzParseRun(f *testing.F) {
	f.Add(summaryLine, log, `{"ansible_facts": {}}`)
	f.Fuzz(func(t *testing.T, summary, events, stdout string) {
		p, _, err := parseRun([]byte(summary + "\x00" + events + "\x00" + stdout + "\x00"))
		if err != nil {
			return
		}
		if _, err := json.Marshal(p); err != nil || p.Wall < 0 {
			t.Errorf("the profile cannot be shown: %v %+v", err, p)
		}
	})
}
