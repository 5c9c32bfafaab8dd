package cure

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/testinfra/lab"
	"github.com/eetune/eetune/testinfra/site"
)

// TestPublicProjectsKeepTheFastConnection also logs how long apply takes, in runs of the playbook as it was.
func TestPublicProjectsKeepTheFastConnection(t *testing.T) {
	long(t)
	projects := site.PublicProjects()
	if len(projects) == 0 {
		t.Skip("DEVSEC, GEERLINGGUY and KUBESPRAY name no project's folder")
	}
	for _, public := range projects {
		t.Run(public.Name, func(t *testing.T) {
			p := newProject(t, "-- site.yml --\n"+public.Playbook(),
				slices.Repeat([]lab.Spec{site.PublicTarget}, public.Hosts)...)
			exports := public.Exports()
			if public.Config != "" { // as in a checkout of the project, its ansible.cfg is the one to edit
				p.Sh(0, exports+`cp "$ANSIBLE_CONFIG" ansible.cfg; ln -s `+os.Getenv(public.Variable)+"/library .")
				exports += "unset ANSIBLE_CONFIG; "
			}
			p.Sh(0, exports+"cp ansible.cfg ~/was; eetune run --fast -- ansible-playbook site.yml "+
				public.Flags+"; rm -r ~/.cache")

			began := time.Now()
			out, said := p.Sh(0, exports+"eetune apply --fast --yes --format json -- ansible-playbook site.yml")
			took, applied := time.Since(began), gjson.Parse(out)
			before, after := applied.Get("cured.before_ms").Float()/1000, applied.Get("cured.after_ms").Float()/1000
			t.Logf("%s\n%.1f s before and %.1f s after; apply made %d runs in %.0f s, the time of %.2f slow ones", said, before,
				after,
				applied.Get("cured.runs").Int(), took.Seconds(), took.Seconds()/before)
			p.expectCure(applied, "fast-connection", "kept", "")
			p.Sh(0, exports+"eetune undo --yes; cmp ansible.cfg ~/was; test ! -e .eetune/.connection")
		})
	}
}
