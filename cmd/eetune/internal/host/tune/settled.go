package tune

import (
	"context"
	"fmt"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
)

// Settled says whether an earlier check left nothing to fix, and still holds.
type Settled int

// What an earlier check found.
const (
	NotSettled Settled = iota
	SettledHealthy
	// SettledWithCauses had causes that the same options would again leave alone.
	SettledWithCauses
	// settledLeniently had none, under options that overlook small ones.
	settledLeniently
)

// markKey tells the kinds of mark apart. Only a healthy subject's holds under any options.
func (t *Tuner) markKey(s Settled) string {
	if s == SettledHealthy {
		return ""
	}
	return fmt.Sprint(s, t.Preferences, t.MinGain, t.Chosen, t.DoNotRedo)
}

func (t *Tuner) settled(session Session) Settled {
	for _, s := range []Settled{SettledWithCauses, SettledHealthy, settledLeniently} {
		if t.MaxAge > 0 && session.Settled(t.markKey(s), time.Now().Add(-t.MaxAge)) {
			return s
		}
	}
	return NotSettled
}

// markSettled is called once no fix is left to make.
func (t *Tuner) markSettled(ctx context.Context, session Session, hasCauses, onSubject bool) {
	s := SettledHealthy
	if hasCauses {
		s = SettledWithCauses
	} else if t.MinGain.Time > verdict.DefaultGain.Time {
		s = settledLeniently
	}
	session.MarkSettled(ctx, t.markKey(s), onSubject)
}
