package main

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/bundle"
	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/cmd/eetune/internal/cli"
	"github.com/eetune/eetune/cmd/eetune/internal/config"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/plugins/builtin"
)

var extend = flag.Bool("extend", false, "add what is new to "+addedRecord)

const (
	releasedRecord = "testdata/surface-v1.txt"
	addedRecord    = "testdata/surface-added.txt"
)

// TestNothingReleasedGoesAway compares all that people write against with the records of it.
func TestNothingReleasedGoesAway(t *testing.T) {
	released, added := readLines(t, releasedRecord), readLines(t, addedRecord)
	recorded := slices.Concat(released, added)
	now := surface(t)
	for _, line := range without(recorded, now) {
		t.Errorf("gone: %s", line)
	}
	unrecorded := without(now, recorded)
	if *extend {
		text := strings.Join(slices.Sorted(slices.Values(slices.Concat(added, unrecorded))), "")
		if err := os.WriteFile(addedRecord, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if len(unrecorded) > 0 {
		t.Errorf("if these are meant to be kept for ever, run this test with -extend:\n%s", strings.Join(unrecorded, ""))
	}
}

func readLines(t *testing.T, path string) []string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(strings.Lines(string(text)))
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// surface lists the names that people write against: commands, flags, settings, JSON fields, module options and the protocol.
func surface(t *testing.T) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format+"\n", args...)) }

	root := cli.Commands()
	for _, cmd := range append(visible(root), root) {
		add("command %s", cmd.CommandPath())
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if add("flag %s --%s", cmd.CommandPath(), f.Name); f.Shorthand != "" {
				add("flag %s -%s", cmd.CommandPath(), f.Shorthand)
			}
		})
	}
	for _, backend := range builtin.Backends {
		add("backend %s", backend.Info().Name)
		for _, option := range backend.Info().Options {
			add("backend %s option %s %s", backend.Info().Name, option.Name, option.Type)
		}
	}

	fields(reflect.TypeFor[config.Settings](), "mapstructure", "setting ", add)
	fields(reflect.TypeFor[report.Run](), "json", "json ", add)
	fields(reflect.TypeFor[facts.Facts](), "json", "json hosts.facts.", add)
	fields(reflect.TypeFor[inventory.Public](), "json", "json of hosts: ", add)
	fields(reflect.TypeFor[report.Plugins](), "json", "json of plugins: ", add)

	files, err := bundle.Collection()
	if err != nil {
		t.Fatal(err)
	}
	for _, module := range []string{"tune", "facts"} {
		_, options, _ := strings.Cut(string(files["plugins/modules/"+module+".py"]), "\noptions:")
		options, rest, _ := strings.Cut(options, "\nattributes:")
		_, returned, _ := strings.Cut(rest, "\nRETURN")
		for _, m := range regexp.MustCompile(`(?m)^  (\w+):$`).FindAllStringSubmatch(options, -1) {
			if add("module %s option %s", module, m[1]); m[1] != "executable" &&
				!strings.Contains(string(files["plugins/plugin_utils/module/actions.py"]), `"`+m[1]+`": {`) {
				t.Errorf("%s documents the option %s, and does not take it", module, m[1])
			}
		}
		for _, m := range regexp.MustCompile(`(?m)^(\w+):$`).FindAllStringSubmatch(returned, -1) {
			add("module %s returns %s", module, m[1])
		}
	}

	proto, err := os.ReadFile("../../../../plugins/protocol/v1.proto")
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile(`(?ms)^(?:message|service) (\w+) \{(.*?)^\}`).FindAllStringSubmatch(string(proto),
		-1) {
		for _, member := range regexp.MustCompile(`(?m)^  ([^/ ].*?);`).FindAllStringSubmatch(block[2], -1) {
			add("protocol %s: %s", block[1], member[1])
		}
	}
	return lines
}

func fields(t reflect.Type, tag, prefix string, add func(string, ...any)) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return
	}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get(tag), ","); {
		case field.Anonymous:
			fields(field.Type, tag, prefix, add)
		case name != "" && name != "-":
			add("%s%s", prefix, name)
			fields(field.Type, tag, prefix+name+".", add)
		}
	}
}
