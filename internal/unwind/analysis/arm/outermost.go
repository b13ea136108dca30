package arm

import (
	"github.com/skink-profiler/skink/internal/unwind/code"
)

const (
	// maxStartUp bounds the instructions with which a process or a thread starts.
	maxStartUp = 64
	// maxCloneSize bounds the bytes from clone's system call to the end of the new thread's code.
	maxCloneSize = 80
	sysClone     = 120
	syscallReg   = 7
	condEqual    = 0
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
		if pushesLR(&in) || in.Flow == code.Returns || in.Flow == code.Undecoded {
			break
		}
		isCall := in.Flow == code.Call || in.Flow == code.CallIndirect
		called = called || isCall
		reached = reached || a == s.at && !s.inCall || in.End() == s.at && s.inCall
		if isCall && z.isData(in.End()) || !isCall && in.Flow != code.Next && in.Flow != code.Branch && in.Cond == code.Always {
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
		if svc.Op != code.Syscall || !z.isClone(svc) {
			continue
		}
		test := z.DecodeARM(svc.End(), 0)
		branch := z.DecodeARM(test.End(), 0)
		if branch.Flow != code.Jump || branch.Cond != condEqual {
			return outsideClone
		}
		// The child of a fork goes on in the same frame, and returns from it.
		if z.lookAhead(site{at: branch.Target}).exit != nil {
			return outsideClone
		}
		if s.at == test.At || s.at == branch.At {
			return inBothThreads
		}
		for in := z.DecodeARM(branch.Target, 0); in.At <= s.at && in.Size > 0 && !pushesLR(&in); in = z.DecodeARM(in.End(), in.NextIT) {
			if in.At == s.at {
				return inNewThread
			}
			if in.Op == code.Syscall || in.Cond == code.Always && in.Flow != code.Next && in.Flow != code.Call && in.Flow != code.CallIndirect {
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
			return in.Op == code.Const && in.Imm == sysClone || in.Op == code.Load && in.Rn == code.PC && literal(z.Text, in.Literal()) == number(sysClone)
		}
	}
	return false
}
