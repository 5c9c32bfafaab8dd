package connection

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

//go:embed probe.sh
var probeScript string

// whyPipeliningBreaks asks the host about every become that a play might use, as no playbook says which one will.
func whyPipeliningBreaks(ctx context.Context, s plugins.Subject) (string, error) {
	remoteTmp := cmp.Or(s.Route.RemoteTmp, "~/.ansible/tmp")
	variables := fmt.Sprintf("login=%s remote_tmp=%s\n", shellquote.Join(s.Route.LoginUser), shellquote.Join(remoteTmp))
	answer, err := remote.Output(ctx, s.Task, remote.Script{Text: variables + probeScript})
	return map[string]string{
		"terminal": "pipelining would break become, which needs a terminal here (requiretty)",
		"shared": "a become user would have the login user's remote_tmp, " + remoteTmp +
			", and with pipelining would create that folder for itself alone",
	}[strings.TrimSpace(string(answer))], err
}
