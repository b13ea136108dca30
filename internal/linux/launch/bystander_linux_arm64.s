#include "textflag.h"

DATA ·handlers+0(SB)/8, $report<>(SB)
DATA ·handlers+8(SB)/8, $reportUnlessFault<>(SB)
GLOBL ·handlers(SB), NOPTR, $16

// The kernel calls both as void handler(int, siginfo_t *, void *).

TEXT report<>(SB), NOSPLIT|NOFRAME, $0
	MOVD	·reportPipe(SB), R0
	MOVD	$128, R2
	MOVD	$64, R8 // write
	SVC
	RET

TEXT reportUnlessFault<>(SB), NOSPLIT|NOFRAME, $0
	MOVW	8(R1), R3 // si_code
	CMP	$0, R3
	BLE	sent
	MOVD	·goHandler(SB), R3
	JMP	(R3)

sent:
	JMP	report<>(SB)
