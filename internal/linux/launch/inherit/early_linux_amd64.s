//go:build !cgo

#include "textflag.h"

// The runtime's entry code calls _cgo_init, if it is set, before it does anything else.
// Without cgo nobody else sets it.
DATA _cgo_init(SB)/8, $early<>(SB)
GLOBL _cgo_init(SB), NOPTR, $8

// The main thread's local storage: one word, for the current goroutine, at -8(FS).
GLOBL tls<>(SB), NOPTR, $16

// On this architecture the runtime leaves it to the hook to set that storage up.
TEXT early<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ	$158, AX    // arch_prctl
	MOVQ	$0x1002, DI // ARCH_SET_FS
	LEAQ	tls<>+8(SB), SI
	SYSCALL
	JMP	·capture(SB)
