package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/md5"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const description = `sampling profiler for native programs
 skink says where the time of a program went. It has its own stack unwinder
 and symbolicator, and finds whole stacks in optimized, stripped builds with
 no frame pointers, as an ordinary user and offline.
 .
 It comes with a viewer, a header for labels and markers, and a systemd unit
 (not enabled) that sends profiles to an OpenTelemetry back end.`

// Debian wants its own copy of a common licence referred to.
var apacheTerms = regexp.MustCompile(`(?s) *Apache License\s+Version 2\.0, January 2004.*?or additional liability\.(\s+END OF TERMS AND CONDITIONS)?`)

const apacheReference = "The Apache License, Version 2.0, whose text is in /usr/share/common-licenses/Apache-2.0."

// buildPackage makes a Debian package of a Linux binary, and returns its path.
func buildPackage(folder string, b *binary, copyright []byte) (string, error) {
	version, arch := debianVersion(b.Main.Version), b.arch
	if arch == "arm" {
		arch = "armhf"
	}
	files, err := contents(b, version)
	if err != nil {
		return "", err
	}
	files["usr/share/doc/skink/copyright"] = apacheTerms.ReplaceAll(copyright, []byte(apacheReference))
	addControl(files, version, arch)

	root, err := os.MkdirTemp("", "skink-deb")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(root) }()
	if err := stage(root, files, b.committed); err != nil {
		return "", err
	}
	path := filepath.Join(folder, fmt.Sprintf("skink_%s_%s.deb", version, arch))
	fmt.Fprintln(os.Stderr, "building", path)
	epoch := fmt.Sprint("SOURCE_DATE_EPOCH=", b.committed.Unix())
	_, err = run([]string{epoch}, "dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", root, path)
	return path, err
}

// debianVersion keeps Go's order of versions: for dpkg, a tilde is what sorts before a release.
func debianVersion(module string) string {
	return strings.ReplaceAll(strings.Replace(strings.TrimPrefix(module, "v"), "-", "~", 1), "-", ".")
}

// contents returns the package's files by their paths.
func contents(b *binary, version string) (files map[string][]byte, err error) {
	if files, err = commandFiles(version, b.committed); err != nil {
		return nil, err
	}
	sources := map[string]string{
		"usr/bin/skink":                        b.path,
		"usr/include/skink.h":                  "include/skink.h",
		"usr/lib/systemd/system/skink.service": "packaging/skink.service",
		"usr/share/lintian/overrides/skink":    "packaging/lintian-overrides",
		"usr/share/doc/skink/README.md":        "README.md",
		"usr/share/doc/skink/CHANGELOG.md":     "CHANGELOG.md",
	}
	for from, to := range map[string]string{"docs": "usr/share/doc/skink/docs/", "packaging/debian": "DEBIAN/"} {
		err := fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				sources[to+path] = filepath.Join(from, path)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	for path, source := range sources {
		if files[path], err = os.ReadFile(source); err != nil {
			return nil, err
		}
	}
	name, address := maintainer()
	files["usr/share/doc/skink/changelog.gz"] = compress(fmt.Appendf(nil,
		"skink (%s) unstable; urgency=medium\n\n  * Built from git, whose log lists the changes.\n\n -- %s <%s>  %s\n",
		version, name, address, b.committed.UTC().Format(time.RFC1123Z)))
	return files, nil
}

// maintainer is whoever Debian's variables name. The project has no address of its own.
func maintainer() (name, address string) {
	return cmp.Or(os.Getenv("DEBFULLNAME"), "The skink authors"), os.Getenv("DEBEMAIL")
}

func addControl(files map[string][]byte, version, arch string) {
	var sums []byte
	kibibytes := 0
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasPrefix(path, "DEBIAN/") {
			sums = fmt.Appendf(sums, "%x  %s\n", md5.Sum(files[path]), path)
			kibibytes += (len(files[path]) + 1023) / 1024
		}
	}
	contact, address := maintainer()
	if address != "" {
		contact += " <" + address + ">"
	}
	files["DEBIAN/md5sums"] = sums
	files["DEBIAN/control"] = fmt.Appendf(nil, `Package: skink
Version: %s
Architecture: %s
Maintainer: %s
Installed-Size: %d
Suggests: libc6-dbg, xdg-utils
Section: devel
Priority: optional
Description: %s
`, version, arch, contact, kibibytes, description)
}

// stage writes the files with modes and times that owe nothing to the umask or the clock.
func stage(root string, files map[string][]byte, modified time.Time) error {
	for name, data := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			return err
		}
	}
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path, mode := filepath.Join(root, name), fs.FileMode(0o644)
		if entry.IsDir() || strings.HasPrefix(name, "usr/bin/") || bytes.HasPrefix(files[name], []byte("#!/")) {
			mode = 0o755
		}
		return cmp.Or(os.Chmod(path, mode), os.Chtimes(path, modified, modified))
	})
}

// compress does as gzip -9n, which Debian asks for.
func compress(data []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestCompression)
	_, _ = w.Write(data) // a Buffer takes all
	_ = w.Close()
	return out.Bytes()
}
