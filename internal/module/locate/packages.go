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
	budget := 16 << 20 // bytes; a recording's summary may wait for this
	lists, name := listsIn(dir), filepath.Base(path)
	likeness := func(list string) (n int) {
		for n < min(len(name), len(list)) && name[n] == list[n] {
			n++
		}
		return n
	}
	slices.SortFunc(lists, func(a, b string) int { return cmp.Or(cmp.Compare(likeness(b), likeness(a)), cmp.Compare(a, b)) })
	path = strings.TrimPrefix(path, "/usr") // /lib is a link to /usr/lib, and a list may have either
	plain, underUsr := []byte("\n"+path+"\n"), []byte("\n/usr"+path+"\n")
	var text bytes.Buffer
	for _, list := range lists {
		text.Reset()
		if file, err := os.Open(filepath.Join(dir, list)); err == nil {
			_, _ = text.ReadFrom(file)
			file.Close()
		}
		if bytes.Contains(text.Bytes(), plain) || bytes.Contains(text.Bytes(), underUsr) {
			pkg, _, _ := strings.Cut(strings.TrimSuffix(list, ".list"), ":")
			return pkg
		}
		if budget -= text.Len(); budget < 0 {
			break
		}
	}
	return ""
}

func listsIn(dir string) []string {
	folder, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".list") })
}
