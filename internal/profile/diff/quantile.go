package diff

import "math"

// leastChance is the smallest for which studentQuantile is precise.
const leastChance = 1e-9

// normalQuantile returns how many standard deviations noise exceeds, up or down, with a given chance.
func normalQuantile(chance float64) float64 { return math.Sqrt2 * math.Erfcinv(chance) }

// studentQuantile is normalQuantile for a standard deviation that was measured with so many degrees of freedom.
func studentQuantile(chance float64, freedom int) float64 {
	low, high := 0.0, math.Pi/2
	for high-low > 1e-5*min(high, math.Pi/2-low) {
		if angle := (low + high) / 2; 1-studentWithin(angle, freedom) > chance {
			low = angle
		} else {
			high = angle
		}
	}
	return math.Sqrt(float64(freedom)) * math.Tan(high)
}

// studentWithin returns the chance that |t| is less than √freedom × tan(angle).
// At that angle the density is a power of the cosine, whose integral is a finite series.
func studentWithin(angle float64, freedom int) float64 {
	sin, cos := math.Sincos(angle)
	series, term, odd := 0.0, 1.0, freedom%2 == 1
	if odd {
		term = cos
	}
	for power := freedom % 2; power <= freedom-2; power += 2 {
		series += term
		term *= cos * cos * float64(power+1) / float64(power+2)
	}
	if odd {
		return (angle + sin*series) * 2 / math.Pi
	}
	return sin * series
}
