package unwind_test

import (
	"testing"

	"github.com/skink-profiler/skink/internal/unwind"
)

// Each stack has a stale return address wherever a careless analysis would look.
func TestAnalysisAvoidsTrapsAMD64(t *testing.T) {
	p := assemble(t, "x86_64-linux-gnu", `
_start:	.cfi_startproc; .cfi_undefined rip; call *%rax
inStart: call *%rax
stale:	.cfi_endproc; hlt
runsOn:	sub $24, %rsp; call *%rax
inRunsOn: xor %eax, %eax; ret
	int3
split:	sub $24, %rsp; test %eax, %eax; {disp32} jnz cold; add $24, %rsp; ret
other:	sub $8, %rsp
resume:	add $8, %rsp; ret
	.fill 4096, 1, 0xcc
cold:	call fatal
	jmp resume
fatal:	ud2
switches: push %rbx; mov %rsi, %rsp; pop %rbx; ret
`)
	start, stale := p.at["inStart"], p.at["stale"]
	frame := []uint64{stale, stale, stale, start}
	p.check(t, []walkCase{
		{"the next function's return", nil, frame, []uint64{p.at["runsOn"] + 4, start}, unwind.Whole},
		{"another function's cold block", nil, frame, []uint64{p.at["cold"], start}, unwind.Whole},
		{"another coroutine's stack", registers{4: stackStart + 8}, []uint64{0, 0, stale}, []uint64{p.at["switches"] + 1}, unwind.NoRule},
	})
}

func TestAnalysisAvoidsTrapsI386(t *testing.T) {
	p := assemble(t, "i386-linux-gnu", `
_start:	.cfi_startproc; .cfi_undefined eip; call *%eax
inStart: call *%eax
stale:	.cfi_endproc; hlt
hidden:	sub $8, %esp; push %eax
atHidden: call *%eax; add $8, %esp; ret
seen:	sub $8, %esp; push %eax
atSeen:	call pops; add $8, %esp; ret
pops:	ret $4
	sub $12, %esp; test %eax, %eax; jz 1f; add $12, %esp; ret
1:	call fatal
fatal:	sub $12, %esp
inFatal: call *%eax; ud2
lies:	.cfi_startproc; push %esi
inLies:	pop %esi; ret; .cfi_endproc
`)
	start, stale := p.at["inStart"], p.at["stale"]
	frame := []uint64{stale, stale, stale, start}
	p.check(t, []walkCase{
		{"an unseen callee pops", nil, frame, []uint64{p.at["atHidden"], start}, unwind.Whole},
		{"a callee pops", nil, frame, []uint64{p.at["atSeen"], start}, unwind.Whole},
		{"a call of the next function", nil, frame, []uint64{p.at["inFatal"], start}, unwind.Whole},
		{"a wrong table", nil, []uint64{42, start}, []uint64{p.at["inLies"], start}, unwind.Whole},
	})
}
