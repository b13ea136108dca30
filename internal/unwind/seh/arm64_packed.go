package seh

import (
	"errors"
	"slices"

	"github.com/skink-profiler/skink/internal/base/arch"
)

// What a packed entry's CR field says of the link register.
const (
	unsaved = iota
	savedAlone
	signedInRecord
	inRecord
)

// undoPacked describes a function of length instructions, whose prologue and epilogue have the canonical form.
func undoPacked(word uint32, at, length int, f *frame) error {
	const maxGeneral = 10
	p := packed{floats: bits(word, 13, 3), general: bits(word, 16, 4), homes: bits(word, 20, 1) != 0, link: bits(word, 21, 2), size: 16 * bits(word, 23, 9)}
	if p.floats > 0 {
		p.floats++
	}
	// Arguments are homed after the prologue if no store before them would have made room.
	p.homes = p.homes && (p.general+p.floats > 0 || p.link == savedAlone)
	if word&3 > packedFragment || p.general > maxGeneral || p.saveArea() > p.size {
		return errors.New("the packed unwind data is corrupt")
	}
	var room [2][24]step
	prologue, epilogue := p.steps(room[0][:0], true), p.steps(room[1][:0], false)
	switch start := length - len(epilogue) - 1; {
	case word&3 == packedFragment:
		prologue.undo(0, f)
	case at >= len(prologue) && at >= start:
		epilogue.undo(at-start, f)
	default:
		prologue.undo(len(prologue)-at, f)
	}
	return nil
}

type packed struct {
	general, floats uint32 // how many are saved, from x19 and d8 on
	homes           bool   // x0 to x7 are stored too
	link            uint32
	size            uint32
}

func (p packed) saveArea() uint32 {
	words := p.general + p.floats
	if p.link == savedAlone {
		words++
	}
	if p.homes {
		words += 8
	}
	return (8*words + 15) &^ 15
}

// steps lists the prologue or the epilogue, which neither reloads arguments nor reads the frame pointer.
func (p packed) steps(all steps, prologue bool) steps {
	const maxPush, maxAlloc = 512, 4080
	if p.link == signedInRecord {
		all = append(all, step{kind: signLR})
	}
	all = p.appendSaves(all)
	if p.homes && prologue {
		all = append(all, alloc(0), alloc(0), alloc(0), alloc(0))
	}
	locals, hasRecord := p.size-p.saveArea(), p.link >= signedInRecord
	if hasRecord && locals <= maxPush {
		all = append(all, pushed(fp, lr, locals))
	} else {
		for ; locals > 0; locals -= min(locals, maxAlloc) {
			all = append(all, alloc(min(locals, maxAlloc)))
		}
		if hasRecord {
			all = append(all, stored(fp, lr, 0))
		}
	}
	if hasRecord && prologue {
		all = append(all, step{kind: fromFP})
	}
	slices.Reverse(all)
	return all
}

// appendSaves adds the stores of registers in pairs. The first of them allocates the save area.
func (p packed) appendSaves(all steps) steps {
	first, count := len(all), p.general
	if p.link == savedAlone {
		count++
	}
	register := func(i uint32) arch.Reg {
		switch {
		case i < p.general:
			return x19 + arch.Reg(i)
		case i < count:
			return lr
		}
		return ignored
	}
	if p.general == 1 && p.link == savedAlone { // no code pushes that pair, so the room is made first
		all = append(all, alloc(0))
	}
	for i := uint32(0); i < count; i += 2 {
		all = append(all, stored(register(i), register(i+1), 8*i))
	}
	for i := uint32(0); i < p.floats; i += 2 {
		all = append(all, alloc(0))
	}
	if len(all) > first {
		all[first].free = int64(p.saveArea())
	}
	return all
}
