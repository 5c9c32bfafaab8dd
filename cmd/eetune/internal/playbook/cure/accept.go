package cure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/kballard/go-shellquote"
)

// mostShown bounds the differences that are spelt out. The JSON lists all.
const mostShown = 10

// askToAccept shows how results differ with what, and returns those that the user does not accept.
func (t *trials) askToAccept(ctx context.Context, differences []difference, what string) (refused []difference) {
	refused = slices.DeleteFunc(slices.Clone(differences), func(d difference) bool { return slices.Contains(t.Accepted, d.id()) })
	for _, d := range refused[:min(len(refused), mostShown)] {
		start := fmt.Sprintf("%q (%s) on %s, ", d.name, d.where, d.host)
		inLog := start + d.field + " differs; on a terminal, eetune shows both values"
		if !d.was.isText && !d.now.isText { // text may be a secret that Ansible itself would not have printed
			inLog = fmt.Sprintf("%s%s: %s, then %s", start, d.field, d.was, d.now)
		}
		t.User.Tell(fmt.Sprintf("%s%s: %s, then %s", start, d.path, d.was, d.now), inLog)
	}
	// Nobody is asked to accept what they were not shown.
	if len(refused) == 0 || len(refused) > mostShown || !t.AskEach {
		return refused
	}
	question := fmt.Sprintf("Keep %s, although %s?", what, english.Plural(len(refused), "result differs", "results differ"))
	if t.User.Agree(ctx, nil, nil, question) != nil {
		return refused
	}
	t.Accepted = slices.Concat(t.Accepted, ids(refused))
	return nil
}

func ids(differences []difference) (all []string) {
	for _, d := range differences {
		all = append(all, d.id())
	}
	return all
}

// explainDifferences names the first of them, and says how to accept them. It gives no value.
func explainDifferences(differences []difference) string {
	d := differences[0]
	how := "gives another " + d.field
	if d.field == statusField {
		how = fmt.Sprintf("is %s, where it was %s", d.now, d.was)
	}
	text := fmt.Sprintf("%s: %q (%s) on %s %s", english.Plural(len(differences), "result differs", "results differ"), d.name,
		d.where, d.host, how)
	if len(differences) > mostShown {
		return text
	}
	return text + "; if that is harmless, pass " + acceptFlag(ids(differences))
}

func acceptFlag(ids []string) string {
	var words []string
	for _, id := range ids {
		words = append(words, "--accept "+shellquote.Join(id))
	}
	return strings.Join(words, " ")
}
