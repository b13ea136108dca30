# Every instruction is a nop of one byte, and the labels at_* are the addresses under test.
# They are data symbols, so that they name no code themselves.
	.macro at name
	.globl at_\name
	.type at_\name, @object
at_\name: nop
	.endm
	.macro func name
	.type \name, @function
\name:
	.endm

	.text
	.globl exported
	func exported
	.cfi_startproc
	nop
	at exported
	.cfi_endproc
	.size exported, .-exported
	at padding

	func hidden
	.cfi_startproc
	at hidden_start
	at hidden
	.cfi_endproc
	.size hidden, .-hidden

	.globl _IO_say, __libc_say, old
	.weak say
	.symver old, a@OLD, remove
	func _IO_say
	func __libc_say
	func __GI_say
	func s
	func old
	func say
	at alias
	.irp name, _IO_say, __libc_say, __GI_say, s, old, say
	.size \name, 1
	.endr

	.globl strong
	.weak weak
	func strong
	func weak
	at binding
	.size strong, 1
	.size weak, 1

	.globl current
	.symver current, versioned@@NEW, remove
	func current
	at versioned
	.size current, 1

	.globl indirect
	.type indirect, @gnu_indirect_function
indirect:
	func resolver
	at resolver
	.size indirect, 1
	.size resolver, 1

	.globl outer, inner
	func outer
	nop
	func inner
	at inner
	.size inner, .-inner
label:
	at after_inner
	.size outer, .-outer

	.globl unsized
	func unsized
	.cfi_startproc
	nop
	at unsized
loop:
	at loop
	.cfi_endproc
	at after_unsized

	.cfi_startproc
	nop
	at nameless
	.cfi_endproc

	.cfi_startproc
	at before_trampoline
	func trampoline
	at trampoline
	.cfi_endproc

	.globl bare
	func bare
	at bare_start
	at bare

	.section .other, "ax"
	at next_section
