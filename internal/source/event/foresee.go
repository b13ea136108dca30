package event

// Foreseer is a Handler that can hear of a mapping out of turn, from a source that is behind.
type Foreseer interface {
	// Foresee lets it open the file while that exists. Map is called as ever, when its time comes.
	Foresee(m *Map)
}
