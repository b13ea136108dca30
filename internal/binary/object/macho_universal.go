package object

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/skink-profiler/skink/internal/base/arch"
	"github.com/skink-profiler/skink/internal/base/cursor"
)

// ErrNoSlice reports a binary that lacks the architecture or the build that is wanted.
var ErrNoSlice = errors.New("no such architecture")

// ErrManySlices reports a universal binary that was opened with no word of which part is wanted.
var ErrManySlices = errors.New("choose one with --arch")

// Want picks one of the binaries in a universal binary. The ID decides, if it is stated.
// Nothing compares it with that of a file that is not universal: that is left to the caller.
type Want struct {
	Arch arch.Arch
	// Variant tells apart binaries of one Arch, such as arm64 and arm64e. Without it the plain one comes first.
	Variant string
	ID      ID
}

// WantArch reads the name of an architecture in any of its usual spellings. An empty one wants nothing.
func WantArch(name string) (Want, error) {
	switch lower := strings.ToLower(strings.TrimSpace(name)); lower {
	case "":
		return Want{}, nil
	case "x86_64", "x86-64", "amd64", "x64":
		return Want{Arch: arch.AMD64}, nil
	case "x86_64h":
		return Want{Arch: arch.AMD64, Variant: lower}, nil
	case "arm64", "aarch64":
		return Want{Arch: arch.ARM64}, nil
	case "arm64e":
		return Want{Arch: arch.ARM64, Variant: lower}, nil
	case "x86", "i386", "i686", "386":
		return Want{Arch: arch.I386}, nil
	case "arm":
		return Want{Arch: arch.ARM}, nil
	}
	return Want{}, fmt.Errorf("unknown architecture %q; skink knows x86_64, x86_64h, arm64, arm64e, x86 and arm", name)
}

// Slice is one of the binaries in a universal binary.
type Slice struct {
	Name string    // as lipo spells it: x86_64, arm64e
	Arch arch.Arch // Unknown if skink cannot read it
	ID   ID

	data []byte
	size uint64 // as stated
}

// Slices lists the binaries in the file at path. A file that is not universal holds one.
func Slices(path string) (all []Slice, err error) {
	file, err := Open(path)
	if choice, ok := errors.AsType[*sliceError](err); ok {
		return choice.slices, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	err = Guard(func() { all = []Slice{{Name: file.variant(), Arch: file.Arch, ID: file.ID()}} })
	return all, err
}

// variant returns the name that the file would have as a Slice.
func (f *File) variant() string {
	if m, ok := f.format.(*machoFile); ok {
		return m.cpu.String()
	}
	return f.Arch.String()
}

// isUniversal tells the header from that of a Java class, which has the same magic and then a version of 45 or more.
func isUniversal(data []byte) bool {
	const fatMagic, fatMagic64, firstJavaVersion = 0xcafebabe, 0xcafebabf, 45
	c := cursor.New("universal header", data)
	magic, count := bits.ReverseBytes32(c.U32()), bits.ReverseBytes32(c.U32())
	return (magic == fatMagic || magic == fatMagic64) && count > 0 && count < firstJavaVersion
}

// readSlices reads the table of a universal file, which is big-endian.
func readSlices(data []byte) ([]Slice, error) {
	c := cursor.New("universal header", data)
	u32 := func() uint32 { return bits.ReverseBytes32(c.U32()) }
	wide := u32()&1 != 0
	all := make([]Slice, u32())
	for i := range all {
		cpu := machoCPU{u32(), u32()}
		var offset, size uint64
		if wide {
			offset, size = bits.ReverseBytes64(c.U64()), bits.ReverseBytes64(c.U64())
			c.Skip(4) // reserved
		} else {
			offset, size = uint64(u32()), uint64(u32())
		}
		c.Skip(4) // align
		s := Slice{Name: cpu.String(), Arch: cpu.arch(), data: (&File{data: data}).clip(offset, size), size: size}
		if f := (&File{data: s.data}); isMachO(s.data) && parseMachO(f) == nil {
			s.ID = f.ID()
		}
		all[i] = s
	}
	if c.Err() != nil {
		return nil, fmt.Errorf("the file is cut short: %w", c.Err())
	}
	return all, nil
}

// slice returns the wanted part of a universal file, and any other file whole.
func (w Want) slice(data []byte) ([]byte, error) {
	if !isUniversal(data) {
		return data, nil
	}
	all, err := readSlices(data)
	if err != nil {
		return nil, err
	}
	fitting := slices.DeleteFunc(slices.Clone(all), func(s Slice) bool { return !w.fits(s) })
	if plain := slices.IndexFunc(fitting, func(s Slice) bool { return s.Name == "arm64" || s.Name == "x86_64" }); plain >= 0 && w.Arch != arch.Unknown {
		fitting = fitting[plain:][:1]
	}
	if len(fitting) == 0 || len(fitting) > 1 && w == (Want{}) {
		// A slice that is cut off has no ID to be found by.
		if i := slices.IndexFunc(all, Slice.isCutOff); i >= 0 {
			return nil, all[i].cutOff()
		}
		for i := range all {
			all[i].data = nil // it is about to be unmapped
		}
		return nil, &sliceError{w, all}
	}
	if fitting[0].isCutOff() {
		return nil, fitting[0].cutOff()
	}
	return fitting[0].data, nil
}

func (s Slice) isCutOff() bool { return uint64(len(s.data)) < s.size && s.ID == ID{} }

func (s Slice) cutOff() error {
	return fmt.Errorf("the file is cut short: it holds %d of the %d bytes of its %s binary", len(s.data), s.size, s.Name)
}

func (w Want) fits(s Slice) bool {
	switch {
	case w.ID != ID{}:
		return w.ID.Check(s.ID, Described) == nil
	case w.Variant != "":
		return w.Variant == s.Name
	}
	return w.Arch == arch.Unknown || w.Arch == s.Arch
}

// check refuses a file of another architecture than the one that was asked for by name.
func (w Want) check(f *File) error {
	if only := (Slice{Name: f.variant(), Arch: f.Arch}); w.ID == (ID{}) && !w.fits(only) {
		return fmt.Errorf("%w: it is built for %s, not for %s", ErrNoSlice, only.Name, cmp.Or(w.Variant, w.Arch.String()))
	}
	return nil
}

// sliceError says what a universal binary has.
type sliceError struct {
	want   Want
	slices []Slice
}

func (e *sliceError) Unwrap() error {
	if e.want == (Want{}) {
		return ErrManySlices
	}
	return ErrNoSlice
}

func (e *sliceError) Error() string {
	wantedID := cmp.Or(e.want.ID.Debug, e.want.ID.Code)
	names := make([]string, len(e.slices))
	for i, s := range e.slices {
		if names[i] = s.Name; wantedID != "" && s.ID.Debug != "" {
			names[i] += " (" + s.ID.Debug + ")"
		}
	}
	has := "a universal binary for " + strings.Join(names, ", ")
	switch {
	case wantedID != "":
		return fmt.Sprintf("it is from another build: %s, none of which has the ID %s", has, wantedID)
	case e.want != Want{}:
		return fmt.Sprintf("it is %s, not for %s", has, cmp.Or(e.want.Variant, e.want.Arch.String()))
	}
	return fmt.Sprintf("it is %s; %v", has, ErrManySlices)
}
