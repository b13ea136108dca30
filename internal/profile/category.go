package profile

import (
	"math"
	"slices"
)

// Category is the kind of work that a frame or a marker stands for.
type Category uint8

// The categories of every profile. Its own follow them.
const (
	CategoryInherit Category = iota // the caller's
	CategoryOther
	CategoryUser
	CategoryKernel
	FirstOwnCategory
)

// MaxOwnCategories bounds Profile.Categories. Any more count as CategoryOther.
const MaxOwnCategories = math.MaxUint8 + 1 - int(FirstOwnCategory)

// OwnCategory is a category that the program or its runtime named.
type OwnCategory struct {
	Name  string
	Color string // one of the Firefox Profiler's
}

var (
	fixedCategories = [...]string{CategoryOther: "Other", CategoryUser: "User", CategoryKernel: "Kernel"}
	// The colours that the fixed categories and the kinds of waiting leave free.
	ownColors = []string{"purple", "green", "blue", "magenta", "brown", "lightred", "darkgrey"}
)

// Category returns the category of that name, and adds it if it is new. With no colour given, it takes the next one.
func (p *Profile) Category(name, color string) Category {
	if i := slices.Index(fixedCategories[:], name); i >= 0 {
		return Category(i)
	}
	i := slices.IndexFunc(p.Categories, func(c OwnCategory) bool { return c.Name == name })
	if i < 0 {
		if i = len(p.Categories); i == MaxOwnCategories {
			return CategoryOther
		}
		if color == "" {
			color = ownColors[i%len(ownColors)]
		}
		p.Categories = append(p.Categories, OwnCategory{name, color})
	}
	return FirstOwnCategory + Category(i)
}

// CategoryName returns "" for CategoryInherit.
func (p *Profile) CategoryName(c Category) string {
	if c < FirstOwnCategory {
		return fixedCategories[c]
	}
	return p.Categories[c-FirstOwnCategory].Name
}

func (p *Profile) hasCategory(c Category) bool {
	return int(c) < int(FirstOwnCategory)+len(p.Categories)
}
