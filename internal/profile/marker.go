package profile

import "time"

// Marker is a moment or a stretch of a thread's time that the program has named.
type Marker struct {
	Name, Text string
	Category   Category
	Start, End time.Duration // equal in an instant
	Instant    bool
}

// Counter is a quantity of a process over time. Its columns are of equal length, in order of time.
type Counter struct {
	Name  string
	Time  []time.Duration
	Value []float64
}
