// Eetune-plugin-test is a backend that misbehaves on request. It finds a cause on
// every host, and its option mode says what it then does.
package main

import (
	"context"
	"strings"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/serve"
)

func main() { serve.Main(backend{}) }

type backend struct{}

func (backend) Info() plugins.Info {
	return plugins.Info{
		Name: "test", Version: "0.1", Summary: "misbehaves on request", Fixes: []string{"test"},
		Options: []plugins.Option{
			{Name: "mode", Type: "string", Help: "what to do"},
			{Name: "only", Type: "string", Help: "the one host to do it on"},
			{Name: "count", Type: "number", Default: "1", Help: "nothing but a typed option"},
		},
	}
}

var _ plugins.Diagnoser = backend{}

func (backend) Diagnose(_ context.Context, s plugins.Subject) ([]plugins.Finding, error) {
	finding := plugins.Finding{Cause: "test", Summary: "a made-up cause", Cost: 60000}
	if only := s.Options["only"]; only != "" && only != s.Name {
		return nil, nil
	}
	switch s.Options["mode"] {
	case "":
		return nil, nil
	case "crash":
		panic("asked to crash")
	}
	return []plugins.Finding{finding}, nil
}

// files gives, for each mode that plans, the file to write and its content.
var files = map[string][2]string{
	"useless":     {"/etc/useless.conf", "nothing\n"},
	"break-login": {"/etc/nologin", "closed\n"},
	"break-sudo":  {"/etc/sudoers.d/zz-test", "lab ALL=(ALL) !ALL\n"},
}

func (backend) Plan(ctx context.Context, s plugins.Subject, _ plugins.Finding) ([]plugins.Candidate, error) {
	file, ok := files[s.Options["mode"]]
	if !ok {
		return nil, plugins.Decline("it plans only in the modes that write a file")
	}
	before, err := plugins.ReadFile(ctx, s.Admin, file[0])
	return []plugins.Candidate{{Change: plugins.Change{
		Summary: strings.ReplaceAll(s.Options["mode"], "-", " "),
		Files:   []plugins.Edit{{Path: file[0], Before: before, After: plugins.Text(file[1])}},
	}}}, err
}
