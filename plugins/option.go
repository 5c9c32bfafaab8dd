package plugins

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// An Option is a setting of one backend.
type Option struct {
	Name    string `json:"name"` // lower case, with underscores
	Type    string `json:"type"` // "string", "bool", "number" or "duration"
	Default string `json:"default,omitempty"`
	Help    string `json:"help"`
	// Short is a one-letter flag. A Provider's options are flags under --targets.
	Short string `json:"short,omitempty"`
}

// Options hold a backend's option values. eetune has checked their types and
// filled in the defaults, so the getters cannot fail; unset options are zero.
type Options map[string]string

// Bool returns an option of type bool.
func (o Options) Bool(name string) bool { v, _ := strconv.ParseBool(o[name]); return v }

// Number returns an option of type number.
func (o Options) Number(name string) float64 { v, _ := strconv.ParseFloat(o[name], 64); return v }

// Duration returns an option of type duration.
func (o Options) Duration(name string) time.Duration { v, _ := time.ParseDuration(o[name]); return v }

// Resolve checks the given values against the backend's options, and adds the defaults.
func (info Info) Resolve(given map[string]string) (Options, error) {
	values := Options{}
	var names []string
	for _, option := range info.Options {
		names = append(names, option.Name)
		value, ok := given[option.Name]
		if !ok {
			value = option.Default
		}
		if value == "" {
			continue
		}
		if !option.accepts(value) {
			return nil, fmt.Errorf("option %s of %s must be a %s, not %q", option.Name, info.Name, option.Type, value)
		}
		values[option.Name] = value
	}
	for name := range given {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("%s has no option %q; `eetune plugins` lists its options", info.Name, name)
		}
	}
	return values, nil
}

func (o Option) accepts(value string) bool {
	var err error
	switch o.Type {
	case "bool":
		_, err = strconv.ParseBool(value)
	case "number":
		_, err = strconv.ParseFloat(value, 64)
	case "duration":
		_, err = time.ParseDuration(value)
	}
	return err == nil
}
