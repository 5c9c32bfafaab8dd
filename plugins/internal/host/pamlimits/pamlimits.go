// Package pamlimits caps one user's soft open-file limit on Linux, with a drop-in for pam_limits.
package pamlimits

import (
	"context"
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/host/limitcap"
	"github.com/eetune/eetune/remote"
)

// Backend is the planner.
var Backend plugins.Backend = backend{}

type backend struct{}

func (backend) Info() plugins.Info {
	return plugins.Info{
		Name: "pam-limits", Summary: "caps one user's soft open-file limit with a drop-in in " + folder,
		Fixes: []string{"nofile"}, OS: []string{"Linux"}, Rank: 10,
	}
}

const folder = "/etc/security/limits.d"

// plainName excludes what limits.conf would read as a group, range, wildcard or comment.
var plainName = regexp.MustCompile(`^\w[\w.@$-]*$`)

func (backend) Plan(ctx context.Context, s plugins.Subject, _ plugins.Finding) ([]plugins.Candidate, error) {
	if err := limitcap.Lowers(s); err != nil {
		return nil, err
	}
	if s.Route.Become == "" && !s.Route.Relogin {
		return nil, plugins.Decline("the %s connection does not log in, so PAM does not set its limit", s.Route.Connection)
	}
	if err := plugins.NeedRoot(s); err != nil {
		return nil, err
	}
	host, err := survey(ctx, s)
	if err != nil {
		return nil, err
	}

	// The last PAM session on the route sets the limit, by the user that it is opened for.
	var service, user string
	switch {
	case slices.Contains(host["service"], s.Route.Become):
		service, user = s.Route.Become, s.Facts.User
	case slices.Contains(host["service"], "sshd") && s.Route.Relogin:
		service, user = "sshd", s.Route.LoginUser
	default:
		return nil, plugins.Decline("no PAM service on this route runs pam_limits")
	}
	if !plainName.MatchString(user) {
		return nil, plugins.Decline("limits.conf cannot name the user %q", user)
	}
	entry := fmt.Sprintf("%s soft nofile %d\n", user, s.Preferences.Nofile)
	if conf := host["conf-"+service]; conf != nil {
		return nil, plugins.Decline("%s runs pam_limits with conf=, so %s is not read; add `%s` to %s",
			service, folder, strings.TrimSpace(entry), conf[0])
	}
	if host["writable"] == nil {
		return nil, plugins.Decline("%s is missing or read-only", folder)
	}

	file := path.Join(folder, lastName(user, host["file"]))
	before, err := plugins.ReadFile(ctx, s.Admin, file)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(before.String(), entry) {
		return nil, plugins.Decline("%s already asks for this limit, and something else overrides it", file)
	}
	text := "# Added by eetune to speed up Ansible. `eetune undo` takes it back.\n"
	if before != nil {
		text = strings.TrimSuffix(before.String(), "\n") + "\n"
	}
	return limitcap.Candidate(s, plugins.Change{
		Summary: fmt.Sprintf("cap the soft open-file limit of %s at %d", user, s.Preferences.Nofile),
		Notes: []string{
			fmt.Sprintf("every new session of %s gets this soft limit, even one that had less, and passes it on; "+
				"other users and the hard limit stay", user),
			"overrides " + s.Facts.NofileSource,
		},
		Files: []plugins.Edit{{Path: file, Before: before, After: plugins.Text(text + entry)}},
	}), nil
}

func (backend) Undo(ctx context.Context, s plugins.Subject, applied plugins.Change) (plugins.Change, error) {
	return plugins.RemoveAddedLines(ctx, s, applied)
}

//go:embed survey.sh
var surveyScript string

func survey(ctx context.Context, s plugins.Subject) (map[string][]string, error) {
	services := "set -- sshd"
	if s.Route.Become != "" {
		services += " " + remote.Quote(s.Route.Become)
	}
	out, err := remote.Output(ctx, s.Admin, remote.Script{Text: services + "\n" + surveyScript})
	if err != nil {
		return nil, fmt.Errorf("reading the PAM configuration: %w", err)
	}
	found := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		found[key] = append(found[key], value)
	}
	return found, nil
}

// lastName returns a file name that sorts after everyone else's, as the last entry read wins.
func lastName(user string, existing []string) string {
	prefix := "zz"
	for _, name := range slices.Sorted(slices.Values(existing)) {
		if name > prefix+"-" && !strings.Contains(name, "-eetune-") {
			prefix = strings.TrimSuffix(name, ".conf") + "z"
		}
	}
	return prefix + "-eetune-" + user + ".conf"
}
