#include "textflag.h"

DATA ·handlers+0(SB)/8, $report<>(SB)
DATA ·handlers+8(SB)/8, $reportUnlessFault<>(SB)
GLOBL ·handlers(SB), NOPTR, $16

// The kernel calls both as void handler(int, siginfo_t *, void *).

TEXT report<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ	·reportPipe(SB), DI
	MOVQ	$128, DX
	MOVQ	$1, AX // write
	SYSCALL
	RET

TEXT reportUnlessFault<>(SB), NOSPLIT|NOFRAME, $0
	CMPL	8(SI), $0 // si_code
	JLE	sent
	MOVQ	·goHandler(SB), AX
	JMP	AX

sent:
	JMP	report<>(SB)
