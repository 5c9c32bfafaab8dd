package inventory

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var unparsedSource = regexp.MustCompile(`(?i)(?:unable to parse|failed to parse inventory source) (/[^\s;]+)`)

// ignoredFile explains a folder in which Ansible found no hosts, if it has passed over a file there because of its name.
func (s Source) ignoredFile(ctx context.Context, folders []string) error {
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder) // most sources are no folders
		var endings []string
		if len(entries) == 0 || s.Ansible.Setting(ctx, "INVENTORY_IGNORE_EXTS", &endings) != nil {
			continue
		}
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), ".ini") && slices.Contains(endings, ".ini") {
				return fmt.Errorf("this Ansible passes over files that end in .ini in an inventory folder; "+
					"name the file itself, with -i %s, or take .ini off its name", filepath.Join(folder, entry.Name()))
			}
		}
	}
	return nil
}

// unparsed returns the sources that an error of Ansible's names.
func unparsed(err error) (sources []string) {
	for _, match := range unparsedSource.FindAllStringSubmatch(err.Error(), -1) {
		sources = append(sources, match[1])
	}
	return sources
}
