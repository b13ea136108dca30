//go:build linux

package main

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// table is a Markdown table whose first row is its header.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// addMedians adds a row with each contender's median for a figure.
func (t *table) addMedians(title, format, figure string, results []map[string]series) {
	row := []string{title}
	for _, result := range results {
		cell := ""
		if values := result[figure]; len(values) > 0 {
			cell = fmt.Sprintf(format, values.median())
		}
		row = append(row, cell)
	}
	t.add(row...)
}

func (t table) print() {
	widths := make([]int, len(t[0]))
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for number, row := range t {
		for i, cell := range row {
			fmt.Printf("| %-*s ", widths[i], cell)
		}
		fmt.Println("|")
		if number == 0 {
			for _, width := range widths {
				fmt.Print("|", strings.Repeat("-", width+2))
			}
			fmt.Println("|")
		}
	}
}
