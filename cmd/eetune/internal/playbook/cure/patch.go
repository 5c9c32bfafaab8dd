package cure

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v3"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// Patch returns a patch that puts a list in the place of each loop that a finding points at, where that is mechanical.
func Patch(findings []result.PlaybookFinding) (patch string) {
	var files []string
	lines := map[string][]int{}
	for _, f := range findings {
		colon := strings.LastIndexByte(f.Where, ':')
		if line, err := strconv.Atoi(f.Where[colon+1:]); f.TakesList && colon > 0 && err == nil &&
			filepath.IsLocal(f.Where[:colon]) {
			files, lines[f.Where[:colon]] = append(files, f.Where[:colon]), append(lines[f.Where[:colon]], line)
		}
	}
	slices.Sort(files)
	for _, file := range slices.Compact(files) {
		old, _ := os.ReadFile(file) // without it there is no patch, and the advice stands
		text := string(old)
		slices.Sort(lines[file])
		for _, line := range slices.Backward(slices.Compact(lines[file])) { // from the end, so that no line moves before its turn
			text = cmp.Or(listForLoop(text, line), text)
		}
		patch += udiff.Unified("a/"+file, "b/"+file, string(old), text)
	}
	return patch
}

var (
	onlyItem  = regexp.MustCompile(`^\{\{\s*item\s*\}\}$`)
	readsItem = regexp.MustCompile(`\b(item|ansible_loop)\b`)
	// shapedByLoop are the keywords that mean something else without the loop.
	shapedByLoop = []string{"register", "loop_control", "until", "changed_when", "failed_when", "ignore_errors"}
)

// listForLoop returns the text with the task at a line rewritten, or "" unless it is sure to mean the same.
func listForLoop(text string, line int) string {
	var document yaml.Node
	if strings.Contains(text, "\r") || yaml.Unmarshal([]byte(text), &document) != nil {
		// a terminal would not show the patch's own line ends
		return ""
	}
	task := mappingAt(&document, line)
	if task == nil {
		return ""
	}
	loop, nameKey, name := -1, (*yaml.Node)(nil), (*yaml.Node)(nil)
	for i := 0; i < len(task.Content); i += 2 {
		switch key, value := task.Content[i].Value, task.Content[i+1]; {
		case slices.Contains(shapedByLoop, key):
			return ""
		case key == "loop", key == "with_list", key == "with_items" && isFlatList(value):
			loop = i
		case value.Kind == yaml.MappingNode:
			for j := 0; j < len(value.Content); j += 2 {
				if slices.Contains([]string{"name", "pkg", "package"}, value.Content[j].Value) &&
					onlyItem.MatchString(value.Content[j+1].Value) {
					nameKey, name = value.Content[j], value.Content[j+1]
				}
			}
		}
	}
	if loop < 0 || name == nil {
		return ""
	}
	edited := moveValue(strings.SplitAfter(text, "\n"), task.Content[loop], task.Content[loop+1], nameKey)

	// The same edit is made to the tree, and the text must read as that does.
	*name = *task.Content[loop+1]
	task.Content = slices.Delete(task.Content, loop, loop+2)
	var want, got any
	rest, err := yaml.Marshal(task)
	if err != nil || readsItem.Match(rest) || document.Decode(&want) != nil || yaml.Unmarshal([]byte(edited), &got) != nil ||
		!reflect.DeepEqual(want, got) {
		return ""
	}
	return edited
}

// isFlatList reports whether with_items has nothing to flatten.
func isFlatList(n *yaml.Node) bool {
	return n.Kind == yaml.SequenceNode && !slices.ContainsFunc(n.Content, func(item *yaml.Node) bool {
		return item.Kind != yaml.ScalarNode || strings.Contains(item.Value, "{{")
	})
}

func mappingAt(n *yaml.Node, line int) *yaml.Node {
	if n.Kind == yaml.MappingNode && n.Line == line {
		return n
	}
	for _, inner := range n.Content {
		if found := mappingAt(inner, line); found != nil {
			return found
		}
	}
	return nil
}

func lastLine(n *yaml.Node) int {
	if len(n.Content) == 0 {
		return n.Line
	}
	return lastLine(n.Content[len(n.Content)-1])
}

// moveValue takes the lines of a key away, and gives what follows its colon to another key, in the place of that one's line.
func moveValue(lines []string, key, value, to *yaml.Node) string {
	first, last := key.Line-1, lastLine(value)-1
	if last < first || max(last, to.Line-1) >= len(lines) {
		return ""
	}
	_, moved, _ := strings.Cut(lines[first], ":")
	for _, line := range lines[first+1 : last+1] {
		moved += strings.Repeat(" ", max(to.Column-key.Column, 0)) + line
	}
	start, _, _ := strings.Cut(lines[to.Line-1], ":")
	lines[to.Line-1] = start + ":" + strings.TrimSuffix(moved, "\n") + "\n"
	return strings.Join(slices.Delete(lines, first, last+1), "")
}
