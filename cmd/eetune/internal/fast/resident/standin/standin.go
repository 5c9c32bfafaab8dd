// Package standin builds a stand-in for the script in which Ansible sends a module, for tests that run without Ansible.
// Like the real one, it writes its zip to a temporary folder, imports basic from there, and runs the module with runpy.
package standin

import (
	"archive/zip"
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
)

// Zip returns a zip of files, in base64.
func Zip(files map[string]string) string {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, _ := w.Create(name) // a buffer takes everything
		_, _ = file.Write([]byte(files[name]))
	}
	w.Close()
	return base64.StdEncoding.EncodeToString(archive.Bytes())
}

const wrapper = `_ANSIBALLZ_WRAPPER = True
import base64, runpy, shutil, sys, tempfile
folder = tempfile.mkdtemp()
try:
    with open(folder + "/payload.zip", "wb") as payload:
        payload.write(base64.b64decode("%s"))
    sys.path.insert(0, payload.name)
    from ansible.module_utils import basic
    basic.ARGUMENTS = %q
    runpy.run_module("ansible.modules.m", None, "__main__", True)
finally:
    shutil.rmtree(folder)
`

// Wrapper returns a script that runs the file ansible/modules/m.py. That finds the arguments in basic.ARGUMENTS.
func Wrapper(files map[string]string, arguments string) []byte {
	all := map[string]string{
		"ansible/__init__.py": "", "ansible/modules/__init__.py": "",
		"ansible/module_utils/__init__.py": "", "ansible/module_utils/basic.py": "",
	}
	maps.Copy(all, files)
	return fmt.Appendf(nil, wrapper, Zip(all), arguments)
}
