// Package docs tests the manual against the source tree and the tree of commands. It runs nothing.
package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/skink-profiler/skink/test/testenv"
)

var (
	tree      = os.DirFS(testenv.Root())
	codeBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
)

// files returns the text of each file in the source tree whose path matches.
func files(t *testing.T, pattern string) map[string]string {
	t.Helper()
	found, wanted := map[string]string{}, regexp.MustCompile(pattern)
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (name == ".git" || name == "dist" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.Type().IsRegular() && wanted.MatchString(name):
			text, err := fs.ReadFile(tree, name)
			found[name] = string(text)
			return err
		}
		return nil
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("%d files match %s: %v", len(found), pattern, err)
	}
	return found
}

func pages(t *testing.T) map[string]string {
	t.Helper()
	return files(t, `^(docs/.*|README|CHANGELOG)\.md$`)
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) map[string]bool {
	names, uses := map[string]bool{}, map[string]int{}
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")
		if uses[name]++; uses[name] > 1 {
			name += "-" + strconv.Itoa(uses[name]-1)
		}
		names[name] = true
	}
	return names
}

func TestLinksResolveAndReachEveryPage(t *testing.T) {
	all := pages(t)
	linked := map[string]bool{"README.md": true}
	for name, page := range all {
		for _, link := range regexp.MustCompile(`\]\(([^)\s]+)\)`).FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
			if strings.Contains(link[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
				linked[target] = true
			}
			if _, err := fs.Stat(tree, target); err != nil {
				t.Errorf("%s links to %s: %v", name, link[1], err)
			} else if anchor != "" && !anchors(all[target])[anchor] {
				t.Errorf("%s links to %s, which has no such heading", name, link[1])
			}
		}
	}
	for name := range all {
		if !linked[name] {
			t.Errorf("no page links to %s", name)
		}
	}
}

func TestCodeNamesOnlyPagesThatExist(t *testing.T) {
	for name, text := range files(t, `\.(go|s|c|cc|h|js|css|html|yml|service|sh)$|^(Makefile$|scripts/|\.ci/)`) {
		for _, page := range regexp.MustCompile(`\bdocs/[\w/-]+\.(md|png)`).FindAllString(text, -1) {
			if _, err := fs.Stat(tree, page); err != nil {
				t.Errorf("%s names %s, which does not exist", name, page)
			}
		}
	}
}

// Whoever has only the binary has no such folder.
func TestMessagesNameNoPage(t *testing.T) {
	for name, text := range files(t, `^(cmd|internal|web)/.*\.(go|js|html)$`) {
		for line := range strings.Lines(text) {
			code, _, _ := strings.Cut(line, "// ")
			if regexp.MustCompile(`\bdocs/[\w/-]+\.md`).MatchString(code) {
				t.Errorf("%s names a page outside a comment: %s", name, strings.TrimSpace(line))
			}
		}
	}
}

func TestPagesNameOnlyPathsThatExist(t *testing.T) {
	for name, page := range pages(t) {
		for _, found := range regexp.MustCompile("`((?:bench|cmd|docs|include|internal|packaging|scripts|test|tools|web)/[\\w./-]*)`").FindAllStringSubmatch(page, -1) {
			if _, err := fs.Stat(tree, path.Clean(found[1])); err != nil {
				t.Errorf("%s names %s, which does not exist", name, found[1])
			}
		}
	}
}

func TestArchitectureDrawsEveryFolder(t *testing.T) {
	diagram := codeBlock.FindString(pages(t)["docs/architecture.md"])
	folders := map[string]bool{}
	for name := range files(t, `^[^.][^/]*/`) {
		parts := strings.Split(strings.TrimPrefix(name, "internal/"), "/")
		folders[parts[0]] = true
	}
	for folder := range folders {
		if !regexp.MustCompile(`(?m)(^|\s)` + folder + `/`).MatchString(diagram) {
			t.Errorf("the diagram lacks %s/", folder)
		}
	}
}
