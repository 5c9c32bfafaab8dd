package config

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-viper/mapstructure/v2"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/host/fleet"
)

// hooks read every scalar by its text, whether YAML, a flag or a variable gave it. Left to
// itself, the decoder takes a bare 30 for 30 nanoseconds, and its own hooks take 010 for 8.
var hooks = mapstructure.ComposeDecodeHookFunc(
	asText,
	mapstructure.TextUnmarshallerHookFunc(),
	parsedBy(func(text string) ([]string, error) { return []string{text}, nil }), // an inventory may hold commas
	mapstructure.StringToWeakSliceHookFunc(","),
	parsedBy(verdict.ParseGain),
	parsedBy(fleet.ParseAmount),
	parsedBy(parseDuration),
	parsedBy(parseNumber[int]),
	parsedBy(parseNumber[int64]),
	parsedBy(parseBool),
)

func asText(from, _ reflect.Kind, data any) (any, error) {
	if from == reflect.Map || from == reflect.Slice {
		return data, nil
	}
	return fmt.Sprint(data), nil
}

// parsedBy returns the hook that makes a T of a text.
func parsedBy[T any](parse func(string) (T, error)) mapstructure.DecodeHookFuncType {
	return func(_, to reflect.Type, data any) (any, error) {
		if text, ok := data.(string); ok && to == reflect.TypeFor[T]() {
			return parse(text)
		}
		return data, nil
	}
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("is %q, and needs a unit, as in 30s, 5m or 24h", text)
	}
	return d, nil
}

func parseNumber[T int | int64](text string) (T, error) {
	n, err := strconv.ParseInt(text, 10, reflect.TypeFor[T]().Bits())
	if err != nil {
		return 0, fmt.Errorf("is %q, and must be a whole number", text)
	}
	return T(n), nil
}

// parseBool takes the words that Ansible's own settings take.
func parseBool(text string) (bool, error) {
	i := slices.Index([]string{"false", "true", "no", "yes", "off", "on", "0", "1"}, strings.ToLower(text))
	if i < 0 {
		return false, fmt.Errorf("is %q, and must be true or false", text)
	}
	return i%2 == 1, nil
}
