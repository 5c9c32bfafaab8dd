// Package wording shortens lists for messages.
package wording

import (
	"fmt"
	"strings"
)

// List joins the first few items, and counts the rest.
func List(items []string) string {
	const most = 5
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
