// The assembly routines of awkward.c for arm64, ARM and Thumb, none of which has a red zone.
#ifdef __aarch64__
__asm__(".text; .balign 4\n"
	".globl cfa_in_rbx, uses_red_zone, traps_at_once\n"
	".type cfa_in_rbx, %function; cfa_in_rbx: .cfi_startproc\n"
	"	stp x19, x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x19, -16; .cfi_offset x30, -8\n"
	"	mov x19, sp; .cfi_def_cfa_register x19\n"
	"	and sp, x19, -64; blr x0\n"
	"	mov sp, x19; .cfi_def_cfa_register sp\n"
	"	ldp x19, x30, [sp], 16; .cfi_def_cfa_offset 0; .cfi_restore x19; .cfi_restore x30\n"
	"	ret; .cfi_endproc; .size cfa_in_rbx, .-cfa_in_rbx\n"
	// It keeps its return address in another register, as some of glibc's string functions do.
	".type uses_red_zone, %function; uses_red_zone: .cfi_startproc\n"
	"	mov x15, x30; .cfi_register x30, x15\n"
	"	bl leaf_without_stack\n"
	"	ret x15; .cfi_endproc; .size uses_red_zone, .-uses_red_zone\n"
	".type leaf_without_stack, %function; leaf_without_stack: .cfi_startproc\n"
	"	ret; .cfi_def_cfa_offset 64; brk 0; .cfi_endproc\n"
	".type traps_at_once, %function; traps_at_once: .cfi_startproc\n"
	"	ldr w0, [x0]; ret; .cfi_endproc; .size traps_at_once, .-traps_at_once\n");
#else
#ifdef __thumb__
#define FUNCTION(name) ".thumb; .thumb_func; .type " name ", %function; " name ": .fnstart\n"
#else
#define FUNCTION(name) ".arm; .type " name ", %function; " name ": .fnstart\n"
#endif
__asm__(".text; .syntax unified; .balign 4\n"
	".globl cfa_in_rbx, uses_red_zone, traps_at_once\n"
	FUNCTION("cfa_in_rbx")
	"	push {r4, lr}; .save {r4, lr}\n"
	"	mov r4, sp; .movsp r4\n"
	"	bic r1, r4, #63; mov sp, r1; blx r0\n"
	"	mov sp, r4\n"
	"	pop {r4, pc}; .fnend; .size cfa_in_rbx, .-cfa_in_rbx\n"
	FUNCTION("uses_red_zone")
	"	bx lr; .fnend; .size uses_red_zone, .-uses_red_zone\n"
	FUNCTION("traps_at_once")
	"	ldr r0, [r0]; bx lr; .fnend; .size traps_at_once, .-traps_at_once\n");
#endif
