// As in many kernels: the export is a jump to code that stripping leaves without a name.
	.text
	.type body, %function
body:
	.cfi_startproc
	.fill 16, 1, 0
	.cfi_endproc
	.size body, .-body

	.globl __vdso_time
	.weak time
	.type __vdso_time, %function
	.type time, %function
__vdso_time:
time:
	JUMP body
	.size __vdso_time, .-__vdso_time
	.size time, .-time
