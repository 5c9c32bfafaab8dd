package tune

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/remote"
)

// expectedValues returns the value that each expectation asks for. It is called before the change.
func expectedValues(
	ctx context.Context, old Session, sample Sample, expectations []plugins.Expectation,
) (values []string, err error) {
	for _, e := range expectations {
		value := e.Equals
		if e.Unchanged {
			if value, err = read(ctx, old, sample, e); err != nil {
				return nil, err
			}
		}
		values = append(values, value)
	}
	return values, nil
}

// checkExpectations returns the first expectation that does not hold over a new login.
func checkExpectations(
	ctx context.Context, now Session, sample Sample, expectations []plugins.Expectation, expected []string,
) error {
	for i, e := range expectations {
		switch value, err := read(ctx, now, sample, e); {
		case err != nil:
			return err
		case value != expected[i] && e.Unchanged:
			return fmt.Errorf("it moved %s from %s to %s", e.What, expected[i], value)
		case value != expected[i]:
			return fmt.Errorf("it did not take effect: %s is %s, not %s, so something else may set it",
				e.What, value, expected[i])
		}
	}
	return nil
}

// read returns the present value of what an expectation is about.
func read(ctx context.Context, session Session, sample Sample, e plugins.Expectation) (string, error) {
	if e.Script != "" {
		task := session.View().Task
		if task == nil {
			return "", errors.New("no script can be run here to read " + e.What)
		}
		out, err := remote.Output(ctx, task, remote.Script{Text: e.Script, MaxOutput: 4096})
		if err != nil {
			return "", fmt.Errorf("reading %s: %w", e.What, err)
		}
		return strings.TrimRight(string(out), "\n"), nil
	}
	document, err := json.Marshal(map[string]any{"facts": session.Info().Facts, "profile": sample.Profile})
	value := gjson.GetBytes(document, e.Field)
	if err == nil && !value.Exists() {
		err = fmt.Errorf("%s cannot be checked, as there is no field %s", e.What, e.Field)
	}
	return value.String(), err
}
