#include "textflag.h"

DATA ·handlers+0(SB)/4, $report<>(SB)
DATA ·handlers+4(SB)/4, $reportUnlessFault<>(SB)
GLOBL ·handlers(SB), NOPTR, $8

// The kernel calls both as void handler(int, siginfo_t *, void *).

TEXT report<>(SB), NOSPLIT|NOFRAME, $0
	MOVW	·reportPipe(SB), R0
	MOVW	$128, R2
	MOVW	$4, R7 // write
	SWI	$0
	RET

TEXT reportUnlessFault<>(SB), NOSPLIT|NOFRAME, $0
	MOVW	8(R1), R3 // si_code
	CMP	$0, R3
	BLE	sent
	MOVW	·goHandler(SB), R3
	JMP	(R3)

sent:
	JMP	report<>(SB)
