package plugins

import (
	"errors"
	"fmt"
	"strings"
)

// An Expectation is a value that a host must have once a change is made. eetune
// reads it over a new login. Give one of Field and Script.
type Expectation struct {
	// What names the value in a message, as in "a new task's open-file limit".
	What string `json:"what"`
	// Field is a path in a host's JSON output, below facts or profile, such as "facts.nofile_hard".
	Field string `json:"field,omitempty"`
	// Script prints the value. It runs as a task does, must change nothing, and is shown in the plan.
	Script string `json:"script,omitempty"`
	// Equals is the value that is expected, unless Unchanged asks for the one from before the change.
	Equals    string `json:"equals,omitempty"`
	Unchanged bool   `json:"unchanged,omitempty"`
}

// Validate returns the reason why eetune could not check the expectation.
func (e Expectation) Validate() error {
	switch {
	case e.What == "":
		return errors.New("an expectation does not say what it is about")
	case (e.Field == "") == (e.Script == ""):
		return fmt.Errorf("the expectation of %s needs either a field or a script", e.What)
	case e.Field != "" && !strings.HasPrefix(e.Field, "facts.") && !strings.HasPrefix(e.Field, "profile."):
		return fmt.Errorf("the field %q is below neither facts nor profile", e.Field)
	}
	return nil
}
