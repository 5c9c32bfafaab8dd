package loginconf

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/capfile"
	"github.com/eetune/eetune/remote"
)

//go:embed compile.sh
var compileScript string

// compile has the target's cap_mkdb build the database for text, away from the
// live one. Its exit status proves little, so its messages, its count and every
// record that it wrote must be as predicted.
func compile(ctx context.Context, admin remote.Runner, text *plugins.Content) (*plugins.Content, error) {
	file, err := parse(text)
	if err != nil {
		return nil, err
	}
	result, err := admin.Run(ctx, remote.Script{Text: compileScript, Stdin: text.Data, MaxOutput: plugins.MaxFileSize})
	if err != nil {
		return nil, fmt.Errorf("compiling the new %s: %w", textPath, err)
	}
	said, want := strings.TrimSpace(string(result.Stderr)), file.Compile()
	if result.Status != 0 || want.DB == nil {
		return nil, plugins.Decline("the new %s does not compile (exit status %d): %s", textPath, result.Status, said)
	}
	want.Stderr = append(want.Stderr, fmt.Sprintf("cap_mkdb: %d capability records", want.Records))
	if expected := strings.Join(want.Stderr, "\n"); said != expected {
		return nil, plugins.Decline("cap_mkdb said %q of the new %s, where %q was expected; make the edit by hand",
			said, textPath, expected)
	}
	db, err := capfile.ReadDB(result.Stdout)
	if err != nil {
		return nil, plugins.Decline("what cap_mkdb made of the new %s cannot be checked: %v; make the edit by hand",
			textPath, err)
	}
	if odd := db.Differences(want.DB); len(odd) > 0 {
		return nil, plugins.Decline("cap_mkdb stored %s otherwise than the new %s says; make the edit by hand",
			some(odd), textPath)
	}
	return &plugins.Content{Data: result.Stdout}, nil
}
