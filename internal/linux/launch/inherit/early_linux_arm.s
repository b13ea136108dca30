//go:build !cgo

#include "textflag.h"

// The runtime's entry code calls _cgo_init, if it is set, before it does anything else.
// Without cgo nobody else sets it.
DATA _cgo_init(SB)/4, $early<>(SB)
GLOBL _cgo_init(SB), NOPTR, $4

TEXT early<>(SB), NOSPLIT|NOFRAME, $0
	B	·capture(SB)
