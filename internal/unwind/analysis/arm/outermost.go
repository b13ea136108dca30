package arm

import "github.com/skink-profiler/skink/internal/binary/insn"

const (
	// maxStartUp bounds the instructions with which a process or a thread starts.
	maxStartUp = 64
	// maxCloneSize bounds the bytes from clone's system call to the end of the new thread's code.
	maxCloneSize = 80
	sysClone     = 120
	syscallReg   = 7
)

// atEntryPoint reports whether a site is in the code at which the kernel starts a process.
// That calls without saving the link register, unlike a library's first function, which old linkers name as the entry.
func (z *Analyzer) atEntryPoint(s site) bool {
	if z.Entry == 0 || s.at-z.Entry > 4*maxStartUp {
		return false
	}
	reached, called := false, false
	for a, it, n := z.Entry, uint8(0), 0; n < maxStartUp; n++ {
		in := z.DecodeARM(a, it)
		if in.PushesLR() || in.Flow == insn.Returns || in.Flow == insn.Undecoded {
			break
		}
		called = called || in.IsCall()
		reached = reached || a == s.at && !s.inCall || in.End() == s.at && s.inCall
		if in.IsCall() && z.IsData(in.End()) || !in.IsCall() && in.Flow != insn.Next && in.Flow != insn.Branch && in.Cond == insn.Always {
			break
		}
		a, it = in.End(), in.NextIT
	}
	return reached && called
}

type cloneRole uint8

const (
	outsideClone cloneRole = iota
	inBothThreads
	inNewThread
)

// roleInClone knows the C libraries' clone: the system call, a test of its result, and a branch for the new thread.
func (z *Analyzer) roleInClone(s site) cloneRole {
	for svc := range z.before(s.at, maxCloneSize) {
		if svc.Op != insn.Syscall || !z.isClone(svc) {
			continue
		}
		test := z.DecodeARM(svc.End(), 0)
		branch := z.DecodeARM(test.End(), 0)
		if branch.Flow != insn.Jump || branch.Cond != insn.Equal {
			return outsideClone
		}
		// The child of a fork goes on in the same frame, and returns from it.
		if z.lookAhead(site{at: branch.Target}).exit != nil {
			return outsideClone
		}
		if s.at == test.At || s.at == branch.At {
			return inBothThreads
		}
		for in := z.DecodeARM(branch.Target, 0); in.At <= s.at && in.Size > 0 && !in.PushesLR(); in = z.DecodeARM(in.End(), in.NextIT) {
			if in.At == s.at {
				return inNewThread
			}
			if in.Op == insn.Syscall || in.Cond == insn.Always && in.Flow != insn.Next && !in.IsCall() {
				break
			}
		}
	}
	return outsideClone
}

// isClone reports whether a system call's number is set to clone's just before it.
func (z *Analyzer) isClone(svc *instruction) bool {
	for in := range z.before(svc.At, maxPreamble) {
		if written(in)&(1<<syscallReg) != 0 {
			return in.Op == insn.Const && in.Imm == sysClone || in.Op == insn.Load && in.Rn == insn.PC && literal(z.Text, in.Literal()) == number(sysClone)
		}
	}
	return false
}
