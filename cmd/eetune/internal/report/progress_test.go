package report

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

func TestAPipeIsNeverSilentForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pipe strings.Builder
		p := NewProgress(&pipe)
		stop := p.Start("apply", 1)
		p.Step("web", "timing before")
		time.Sleep(40 * time.Second)
		p.Done(result.Host{Name: "web", Status: result.Tuned})
		stop()
		want := "apply 0/1, 15s | web: timing before\napply 0/1, 30s | web: timing before\napply 1/1: web tuned\n"
		if pipe.String() != want {
			t.Errorf("it wrote:\n%s", &pipe)
		}
	})
}
