package facts

import "testing"

func TestVendorDropInsAreReadInNameOrder(t *testing.T) {
	entry, _ := winningEntry(identity{name: "lab"}, []string{
		"/etc/security/limits.conf:1:lab soft nofile 1",
		"/usr/etc/security/limits.d/90-vendor.conf:1:lab soft nofile 3",
		"/etc/security/limits.d/10-site.conf:1:lab soft nofile 2",
	}, anyone)
	if entry.place != "/usr/etc/security/limits.d/90-vendor.conf:1" {
		t.Errorf("the winner is %+v", entry)
	}
}
