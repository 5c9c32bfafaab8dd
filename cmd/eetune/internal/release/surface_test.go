package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible"
	"github.com/eetune/eetune/cmd/eetune/internal/cli"
	"github.com/eetune/eetune/cmd/eetune/internal/config"
	"github.com/eetune/eetune/cmd/eetune/internal/report"
	"github.com/eetune/eetune/facts"
	"github.com/eetune/eetune/plugins/builtin"
)

var extend = flag.Bool("extend", false, "add what is new to testdata/surface-v1.txt")

// TestNothingReleasedGoesAway compares all that people write against with the record of it, which only grows.
func TestNothingReleasedGoesAway(t *testing.T) {
	const record = "testdata/surface-v1.txt"
	text, _ := os.ReadFile(record)
	released, now := slices.Collect(strings.Lines(string(text))), surface(t)
	for _, line := range released {
		if !slices.Contains(now, line) {
			t.Errorf("gone: %s", line)
		}
	}
	added := slices.DeleteFunc(slices.Clone(now), func(line string) bool { return slices.Contains(released, line) })
	if *extend {
		if err := os.WriteFile(record, []byte(strings.Join(slices.Sorted(slices.Values(append(released, added...))), "")), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if len(added) > 0 {
		t.Errorf("if these are meant to be kept for ever, run this test with -extend:\n%s", strings.Join(added, ""))
	}
}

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
	fields(reflect.TypeFor[ansible.Public](), "json", "json of hosts: ", add)
	fields(reflect.TypeFor[report.Plugins](), "json", "json of plugins: ", add)

	files, err := ansible.CollectionFiles()
	if err != nil {
		t.Fatal(err)
	}
	for _, module := range []string{"tune", "facts"} {
		_, options, _ := strings.Cut(string(files["plugins/modules/"+module+".py"]), "\noptions:")
		options, rest, _ := strings.Cut(options, "\nattributes:")
		_, returned, _ := strings.Cut(rest, "\nRETURN")
		for _, m := range regexp.MustCompile(`(?m)^  (\w+):$`).FindAllStringSubmatch(options, -1) {
			if add("module %s option %s", module, m[1]); m[1] != "executable" && !strings.Contains(string(files["plugins/action/"+module+".py"]), `"`+m[1]+`": {`) {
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
	for _, block := range regexp.MustCompile(`(?ms)^(?:message|service) (\w+) \{(.*?)^\}`).FindAllStringSubmatch(string(proto), -1) {
		for _, member := range regexp.MustCompile(`(?m)^  ([^/ ].*?);`).FindAllStringSubmatch(block[2], -1) {
			add("protocol %s: %s", block[1], member[1])
		}
	}

	for _, pkg := range []string{"plugins", "plugins/serve", "plugins/plugintest", "facts", "facts/setup", "remote"} {
		out, err := exec.Command("go", "doc", "-all", "github.com/eetune/eetune/"+pkg).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range regexp.MustCompile(`(?m)^(func (?:\(.*?\) )?\w+|type \w+)`).FindAllString(string(out), -1) {
			add("go %s: %s", pkg, regexp.MustCompile(`\(\w+ `).ReplaceAllString(m, "("))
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
