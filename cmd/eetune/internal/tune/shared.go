package tune

import (
	"context"
	"errors"
	"sync"
)

// sharedWitnesses is how many subjects a change on the controller is timed on.
const sharedWitnesses = 3

// sharedProofs holds the outcomes of shared changes, by diff.
type sharedProofs struct {
	byDiff sync.Map // string to *sharedProof
}

type sharedProof struct {
	mu      sync.Mutex
	proven  []string // the subjects on which it gained
	refuted int
}

// runShared times a change on the first few subjects, in turn. The rest get it
// only if it gained on every one of them, and claim no time of their own.
func (a *attempt) runShared(ctx context.Context) error {
	stored, _ := a.proofs.byDiff.LoadOrStore(a.finding.Fix.Diff, new(sharedProof))
	proof := stored.(*sharedProof)
	proof.mu.Lock()
	if len(proof.proven)+proof.refuted < sharedWitnesses {
		defer proof.mu.Unlock()
		err := a.runTimed(ctx)
		if _, refuted := errors.AsType[unproven](err); refuted {
			proof.refuted++
		} else if err == nil {
			proof.proven = append(proof.proven, a.result.Name)
		}
		return err
	}
	proof.mu.Unlock() // its fields no longer change
	if proof.refuted > 0 {
		return notMade("not every host on which the change was timed gained from it; apply it to a narrower pattern")
	}

	if err := a.subject.Admit(ctx, a.record.Change.Vars); err != nil {
		return a.inadmissible(ctx, err)
	}
	now, err := a.subject.Open(ctx, a.record.Change.Vars)
	if err != nil {
		return err
	}
	defer now.Close()
	if err := now.Journal().Keep(ctx, a.record); err != nil {
		return err
	}
	a.finding.Fix.Why = "timed on " + abridge(proof.proven) + ", not here"
	a.report(ctx, now, nil)
	return nil
}
