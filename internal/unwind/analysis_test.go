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
		{"another coroutine's stack", registers{4: stackStart + 8}, []uint64{0, 0, stale}, []uint64{p.at["switches"] + 1}, unwind.Jumping},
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

// The stack has a frame record at its third word, and stale return addresses around that.
func TestFrameRecordsAvoidTraps(t *testing.T) {
	p := assemble(t, "x86_64-linux-gnu", `
_start:	.cfi_startproc; .cfi_undefined rip; call *%rax
inStart: call *%rax
stale:	.cfi_endproc; hlt
	.fill 64, 1, 0xcc
	push %rbp; mov %rsp, %rbp; and $-16, %rsp
dropsArguments: call *%rbx; leave; pop %rcx; lea 8(%r15), %rsp; push %rcx; ret
	.p2align 4, 0xcc
	push %rbp; mov %rsp, %rbp; test %eax, %eax; jz 1f; pop %rbp; ret
1:	call *%rax
	.p2align 4
frameless: mov (%rdi), %rax; jmp *%rax
	.p2align 4, 0xcc
	push %rbx; push %rbp; mov %rsp, %rbp
pushedFirst: nop; pop %rbp; pop %rbx; ret
	.p2align 4, 0xcc
	movzbl (%r12,%r9), %r10d; mov (%r15,%r10,8), %rcx; call *%rcx; hlt
handler: inc %r9; movzbl (%r12,%r9), %ebx; mov (%r15,%rbx,8), %rcx; jmp *%rcx
	.fill 64, 1, 0xcc
`)
	start, stale := p.at["inStart"], p.at["stale"]
	const rbp, r15 = 6, 15
	record := registers{rbp: stackStart + 16, r15: stackStart}
	p.check(t, []walkCase{
		{"V8 drops its arguments", record, []uint64{stale, stale, 0, start, stale}, []uint64{p.at["dropsArguments"], start}, unwind.Whole},
		{"a handler of bytecode", record, []uint64{start, stale, 0, stale}, []uint64{p.at["handler"], start}, unwind.Whole},
		{"a register under the record", registers{rbp: stackStart}, []uint64{0, stale, start}, []uint64{p.at["pushedFirst"], start}, unwind.Whole},
		{"after a call that never returns", record, []uint64{start, 0, 0, stale}, []uint64{p.at["frameless"]}, unwind.NoRule},
	})
}
