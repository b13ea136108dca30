package firefox

import (
	"math"
	"math/bits"
	"strconv"
	"time"
)

// unit converts between whole numbers, such as nanoseconds, and decimal multiples of one of them, without loss.
type unit struct {
	size  uint64
	scale uint64 // the least power of ten that is no smaller
}

// maxDigits of a decimal number always fit in an int64.
const maxDigits = 18

// maxUnit keeps a unit's scale within maxDigits.
const maxUnit = 24 * time.Hour

var millisecond = newUnit(time.Millisecond)

// newUnit takes a size from 1 to maxUnit.
func newUnit[T ~int64](size T) unit {
	u := unit{size: uint64(size), scale: 1}
	for u.scale < u.size {
		u.scale *= 10
	}
	return u
}

func (u unit) append(b []byte, d int64) []byte {
	n := uint64(d)
	if d < 0 {
		b, n = append(b, '-'), -n
	}
	b = strconv.AppendUint(b, n/u.size, 10)
	if n%u.size == 0 {
		return b
	}
	// Adding the scale keeps the fraction's leading zeros, behind a 1 that becomes the point.
	point := len(b)
	b = strconv.AppendUint(b, u.scale+mulDiv(n%u.size, u.scale, u.size), 10)
	b[point] = '.'
	for b[len(b)-1] == '0' {
		b = b[:len(b)-1]
	}
	return b
}

// parse reads the number at the start of b. Its length is 0 if there is none, or it is out of range.
func (u unit) parse(b []byte) (d int64, length int) {
	start := 0
	if len(b) > 0 && b[0] == '-' {
		start = 1
	}
	whole, end := digits(b, start)
	if end == start || end-start > maxDigits+1 {
		return 0, 0
	}
	overflow, n := bits.Mul64(whole, u.size)
	if end < len(b) && b[end] == '.' {
		fraction, scale := uint64(0), uint64(1)
		for end++; end < len(b) && isDigit(b[end]); end++ {
			if scale < 1e18 {
				fraction, scale = fraction*10+uint64(b[end]-'0'), scale*10
			}
		}
		var carry uint64
		n, carry = bits.Add64(n, mulDiv(fraction, u.size, scale), 0)
		overflow |= carry
	}
	switch {
	case end < len(b) && b[end]|0x20 == 'e':
		return u.parseExponent(b, end+1)
	case overflow != 0 || n > math.MaxInt64:
		return 0, 0
	case start == 1:
		return -int64(n), end
	}
	return int64(n), end
}

// parseExponent reads a number such as 1e-7, whose exponent starts at end.
func (u unit) parseExponent(b []byte, end int) (int64, int) {
	if end < len(b) && (b[end] == '+' || b[end] == '-') {
		end++
	}
	_, end = digits(b, end)
	f, err := strconv.ParseFloat(string(b[:end]), 64)
	if f = math.Round(f * float64(u.size)); err != nil || math.Abs(f) >= math.MaxInt64 {
		return 0, 0
	}
	return int64(f), end
}

// digits reads the digits from b[i] on, and returns where they end.
func digits(b []byte, i int) (n uint64, end int) {
	for ; i < len(b) && isDigit(b[i]); i++ {
		n = n*10 + uint64(b[i]-'0')
	}
	return n, i
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// mulDiv returns a×b/c, rounded, for a < c.
func mulDiv(a, b, c uint64) uint64 {
	if b == c {
		return a
	}
	hi, lo := bits.Mul64(a, b)
	q, r := bits.Div64(hi, lo, c)
	if r >= c-r {
		q++
	}
	return q
}
