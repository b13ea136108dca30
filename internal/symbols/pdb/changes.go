package pdb

import (
	"cmp"
	"slices"

	"github.com/skink-profiler/skink/internal/base/addr"
)

// Changes reports, in no order, every address at which Lookup's answer may
// change. It reads all modules, and returns the first damage that it meets.
func (r *Reader) Changes(add func(addr.Rel)) error {
	if len(r.streams.Original) == 0 {
		return r.changes(add)
	}
	var linked []addr.Rel
	err := r.changes(func(a addr.Rel) { linked = append(linked, a) })
	slices.Sort(linked)
	linked = slices.Compact(linked)
	// Each address went to one place, or to a few if its code was copied.
	budget := 16 * len(linked)
	for block := range r.streams.Original.Blocks() {
		add(block.Start)
		i, _ := slices.BinarySearch(linked, block.To)
		for ; block.To != 0 && budget > 0 && i < len(linked) && linked[i]-block.To < block.End-block.Start; i++ {
			add(block.Start + linked[i] - block.To)
			budget--
		}
	}
	return err
}

func (r *Reader) changes(add func(addr.Rel)) error {
	l, err := r.layout()
	if err != nil {
		return err
	}
	addBounds(l.contributions, add)
	p, damage := r.publics()
	for i := 0; damage == nil && i < p.len(); i++ {
		add(p.address(i))
	}
	for i := range l.modules {
		m, err := l.module(uint16(i))
		if m != nil {
			err = m.changes(add)
		}
		damage = cmp.Or(damage, err)
	}
	return cmp.Or(damage, l.damage)
}

func (m *module) changes(add func(addr.Rel)) (damage error) {
	addBounds(m.chunks, add)
	addBounds(m.lineTables, add)
	for _, table := range m.lineTables {
		rows, err := table.rows.get(table.decode)
		for _, r := range rows {
			add(r.start)
		}
		damage = cmp.Or(damage, err)
	}
	done := map[*procedure]bool{nil: true}
	for _, c := range m.chunks {
		if !done[c.procedure] {
			done[c.procedure] = true
			b, err := m.body(c.procedure)
			for _, rows := range b.depths {
				addBounds(rows, add)
			}
			damage = cmp.Or(damage, err)
		}
	}
	return damage
}
