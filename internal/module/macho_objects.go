package module

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/skink-profiler/skink/internal/binary/object"
	"github.com/skink-profiler/skink/internal/module/locate"
	"github.com/skink-profiler/skink/internal/symbols/debugmap"
)

// objectsOf is called for a file that has a debug map, and no DWARF.
func (m *Module) objectsOf(binary *object.File) debugmap.Find {
	c := m.newCompanions(binary)
	m.companions.Store(c)
	return c.findObject
}

func (c *companions) findObject(wanted object.MappedObject, accept func(*object.File) error) {
	var refusal error
	// After -oso_prefix a path counts from the folder of the build, which may be the current one.
	for _, path := range append(append(c.places(wanted.Path), wanted.Path), c.finder.Candidates(wanted.Path)...) {
		err := c.offer(path, wanted, accept)
		if err == nil {
			return
		}
		if refusal == nil && !locate.IsAbsent(err) {
			refusal = refused(path, err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.noteGap(ObjectFiles, fmt.Sprintf("%v is missing%s", wanted, because(refusal)))
}

func (c *companions) offer(path string, wanted object.MappedObject, accept func(*object.File) error) error {
	input, err := c.openInput(path)
	if err != nil {
		return err
	}
	err = fmt.Errorf("it does not hold %s", cmp.Or(wanted.Member, "a single object file"))
	for _, member := range input.Members(wanted.Member) {
		if err = c.checkTime(wanted, input, member); err != nil {
			continue
		}
		var file *object.File
		if file, err = member.Parse(); err != nil {
			continue
		}
		if err = accept(file); err == nil {
			break
		}
	}
	return err
}

// checkTime refuses a file that has changed since the link. If the linker noted no time, the binary's own is the bound:
// a new comment moves the lines and leaves the code, so comparing that is not enough.
func (c *companions) checkTime(wanted object.MappedObject, input *object.Input, member object.InputMember) error {
	spell := func(seconds int64) string { return time.Unix(seconds, 0).UTC().Format(time.DateTime + " UTC") }
	if wanted.Time != 0 {
		if member.Time != wanted.Time {
			return &object.OtherBuildError{Part: "time", Has: spell(member.Time), Want: spell(wanted.Time)}
		}
		return nil
	}
	if info, err := os.Stat(c.debug.Path); err == nil && input.Time > info.ModTime().Unix() {
		return errors.New("it may be from another build: it is newer than the binary")
	}
	return nil
}

// openInput returns the same Input for the same path.
func (c *companions) openInput(path string) (input *object.Input, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if input = c.inputs[path]; input == nil {
		if input, err = object.OpenInput(path, c.debug); err == nil {
			c.inputs[path] = input
		}
	}
	return input, err
}
