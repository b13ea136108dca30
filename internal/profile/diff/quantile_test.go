package diff

import (
	"math"
	"testing"
)

func TestStudentQuantileMatchesTheTables(t *testing.T) {
	for _, tc := range []struct {
		chance  float64
		freedom int
		want    float64
	}{
		{0.05, 1, 12.706}, {0.05, 2, 4.303}, {0.01, 3, 5.841}, {0.2, 6, 1.440}, {0.001, 6, 5.959}, {0.05, 7, 2.365},
		{0.002, 12, 3.930}, {0.01, 120, 2.617},
		{leastChance, 1, 1 / math.Tan(math.Pi/2*leastChance)}, // Cauchy's distribution
	} {
		if got := studentQuantile(tc.chance, tc.freedom); math.Abs(got/tc.want-1) > 5e-4 {
			t.Errorf("a chance of %v with %d degrees of freedom gives %v, want %v", tc.chance, tc.freedom, got, tc.want)
		}
	}
}
