package firefox

import "time"

// rows walks a table of the raw format, and hands visit the named cells of each row. Those that it lacks are absent.
func (v value) rows(names []string, visit func(cells []value)) {
	t := v.object()
	var schema map[string]int
	t.get("schema").decode(&schema)
	data := t.get("data")
	if !data.is('[', "an array") {
		return
	}
	cells, positions := make([]value, len(names)), make([]int, len(names))
	for i, name := range names {
		cells[i], positions[i] = value{d: v.d, path: v.path + "." + name}, -1
		if position, ok := schema[name]; ok {
			positions[i] = position
		}
	}
	var found [][]byte
	data.list(']', func(pos int) int {
		end := data.end(pos)
		row := value{v.d, data.path, data.text[pos:end]}
		if found = found[:0]; !row.is('[', "an array of rows") {
			return end
		}
		row.list(']', func(pos int) int {
			end := row.end(pos)
			found = append(found, row.text[pos:end])
			return end
		})
		for i, position := range positions {
			if cells[i].text = nil; position >= 0 && position < len(found) {
				cells[i].text = found[position]
			}
		}
		if v.d.err == nil {
			visit(cells)
		}
		return end
	})
}

// int reads a cell. After an error it returns b.low.
func (v value) int(b bounds) int64 {
	if v.d.err != nil || b.nullable && !v.present() {
		return b.low
	}
	n, length := parseInt(v.text)
	if length == 0 || length != len(v.text) || n < b.low || n > b.high {
		v.fail("has %.30q, which is not %s", v.text, b.want)
		return b.low
	}
	return n
}

// multiple reads a cell that counts in u, and an absent one as zero.
func (v value) multiple(u unit) time.Duration {
	if !v.present() {
		return 0
	}
	d, length := u.parse(v.text)
	if length != len(v.text) {
		v.fail("has %.30q, which is not a number within range", v.text)
	}
	return time.Duration(d)
}
