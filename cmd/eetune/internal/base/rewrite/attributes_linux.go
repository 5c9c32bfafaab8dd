package rewrite

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// copyAttributes makes a file's extended attributes those of path. Linux keeps ACLs and SELinux labels among them.
func copyAttributes(path string, to *os.File) error {
	wanted, err := attributes(path)
	if err != nil {
		return err
	}
	present, err := attributes(to.Name())
	for name := range present { // such as the default ACL of the folder that it was made in
		if _, keep := wanted[name]; !keep {
			err = errors.Join(err, unix.Fremovexattr(int(to.Fd()), name))
		}
	}
	for name, value := range wanted {
		if has, ok := present[name]; !ok || has != value {
			err = errors.Join(err, unix.Fsetxattr(int(to.Fd()), name, []byte(value), 0))
		}
	}
	return err
}

func attributes(path string) (map[string]string, error) {
	const kernelsLimit = 64 << 10 // of the list, and of each value
	buffer, all := make([]byte, kernelsLimit), map[string]string{}
	n, err := unix.Listxattr(path, buffer)
	if errors.Is(err, unix.ENOTSUP) {
		return all, nil
	} else if err != nil {
		return nil, err
	}
	for name := range strings.FieldsFuncSeq(string(buffer[:n]), func(r rune) bool { return r == 0 }) {
		if n, err = unix.Getxattr(path, name, buffer); err != nil {
			return nil, err
		}
		all[name] = string(buffer[:n])
	}
	return all, nil
}
