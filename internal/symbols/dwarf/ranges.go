package dwarf

import "cmp"

// The kinds of entries in .debug_rnglists (7.25).
const (
	rleEndOfList = iota
	rleBaseAddressx
	rleStartxEndx
	rleStartxLength
	rleOffsetPair
	rleBaseAddress
	rleStartEnd
	rleStartLength
)

// rangesOf reports the address ranges of an entry, without those that are empty or that the linker dropped.
func (u *unit) rangesOf(e *entry, add func(start, end uint64)) error {
	addLive := func(start, end uint64) {
		if start < end && !u.dropped(start) {
			add(start, end)
		}
	}
	switch {
	case e.has(atRanges) && u.version < 5:
		return u.readRanges(u.rangesBase+e.get(atRanges).n, addLive)
	case e.has(atRanges):
		return u.readRnglist(e.get(atRanges), addLive)
	case !e.has(atLowPC) || !e.has(atHighPC):
		return nil
	}
	high := e.get(atHighPC)
	start, startErr := u.address(e.get(atLowPC))
	end, endErr := u.address(high)
	if err := cmp.Or(startErr, endErr); err != nil {
		return err
	}
	if high.form != formAddr && !high.form.isAddrIndex() {
		end += start
	}
	addLive(start, end)
	return nil
}

// readRanges reads a list in .debug_ranges (DWARF 4, 2.17.3).
func (u *unit) readRanges(offset uint64, add func(start, end uint64)) error {
	c := u.file.ranges.at(offset)
	for base := u.base; ; {
		u.file.ranges.charge(&c, 2*uint64(u.addrSize))
		start, end := c.Uint(int(u.addrSize)), c.Uint(int(u.addrSize))
		switch {
		case c.Err() != nil || start == 0 && end == 0:
			return c.Err()
		case start == u.maxAddr():
			base = end
		case base == 0 || !u.dropped(base): // zero makes the pairs absolute
			add(base+start, base+end)
		}
	}
}

// readRnglist reads a list in .debug_rnglists (2.17.3).
func (u *unit) readRnglist(v value, add func(start, end uint64)) error {
	if v.form == formRnglistx {
		offset, err := tableEntry(u.file.rnglists, u.rnglistsBase, v.n, u.offsetSize)
		if err != nil {
			return err
		}
		v.n = u.rnglistsBase + offset
	}
	c := u.file.rnglists.at(v.n)
	direct := func() uint64 { return c.Uint(int(u.addrSize)) }
	indexed := func() uint64 {
		a, err := u.address(value{formAddrx, c.ULEB()})
		if err != nil {
			c.Fail(err)
		}
		return a
	}
	base, live := u.base, u.base == 0 || !u.dropped(u.base)
	for {
		const smallestEntry = 3
		u.file.rnglists.charge(&c, smallestEntry)
		var start, end uint64
		switch kind := c.U8(); kind {
		case rleEndOfList:
			return c.Err()
		case rleBaseAddressx:
			base = indexed()
			live = !u.dropped(base)
		case rleBaseAddress:
			base = direct()
			live = !u.dropped(base)
		case rleOffsetPair:
			if start, end = base+c.ULEB(), base+c.ULEB(); !live {
				continue
			}
		case rleStartxEndx:
			start, end = indexed(), indexed()
		case rleStartEnd:
			start, end = direct(), direct()
		case rleStartxLength:
			start = indexed()
			end = start + c.ULEB()
		case rleStartLength:
			start = direct()
			end = start + c.ULEB()
		default:
			c.Failf("unknown kind of range %#x", kind)
		}
		if c.Err() == nil {
			add(start, end)
		}
	}
}
