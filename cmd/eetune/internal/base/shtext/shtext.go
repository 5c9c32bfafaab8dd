// Package shtext embeds arbitrary bytes in sh scripts.
package shtext

import (
	"fmt"
	"slices"
	"strings"
)

// Print returns a command that writes data to stdout. It uses only printf, as
// not every target has a base64 decoder.
func Print(data []byte) string {
	const chunk = 16 << 10 // printf is not built into every shell
	var b strings.Builder
	b.WriteString("{ :")
	for part := range slices.Chunk(data, chunk) {
		b.WriteString(" && printf '")
		for _, c := range part {
			if c < ' ' || c > '~' || strings.IndexByte(`'\%-`, c) >= 0 {
				fmt.Fprintf(&b, `\%03o`, c)
			} else {
				b.WriteByte(c)
			}
		}
		b.WriteString("'")
	}
	return b.String() + "; }"
}
