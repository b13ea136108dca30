package locate

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// DebianPackage returns the package that installed a binary on this machine, or "".
func (f *Finder) DebianPackage(path string) string {
	isSystems := func(dir string) bool { return strings.HasPrefix(path, dir) }
	if f.orZero().Sysroot != "" || isSystems("/usr/local/") || !slices.ContainsFunc([]string{"/usr/", "/lib", "/bin/", "/sbin/"}, isSystems) {
		return ""
	}
	return packageListing("/var/lib/dpkg/info", path)
}

// packageListing searches dpkg's lists of files, those named most like the file first.
func packageListing(dir, path string) string {
	budget := 16 << 20 // bytes; a recording's summary waits for this
	entries, _ := os.ReadDir(dir)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !strings.HasSuffix(e.Name(), ".list") })
	name := filepath.Base(path)
	likeness := func(e os.DirEntry) (n int) {
		for n < min(len(name), len(e.Name())) && name[n] == e.Name()[n] {
			n++
		}
		return n
	}
	slices.SortStableFunc(entries, func(a, b os.DirEntry) int { return cmp.Compare(likeness(b), likeness(a)) })
	path = strings.TrimPrefix(path, "/usr") // /lib is a link to /usr/lib, and a list may have either
	for _, entry := range entries {
		list, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		if bytes.Contains(list, []byte("\n"+path+"\n")) || bytes.Contains(list, []byte("\n/usr"+path+"\n")) {
			pkg, _, _ := strings.Cut(strings.TrimSuffix(entry.Name(), ".list"), ":")
			return pkg
		}
		if budget -= len(list); budget < 0 {
			break
		}
	}
	return ""
}
