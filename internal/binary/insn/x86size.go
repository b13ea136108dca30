package insn

// extensionSize returns the size of an instruction from the parts of the opcode map that keep
// growing, where x86asm misses or mismeasures some. None of them jumps or moves the stack pointer.
// It returns zero for any other. b must be padded to twice the longest instruction.
// See Intel's manual, volume 2, chapter 2.
func extensionSize(b []byte, long bool) int {
	i := 0
	for i < maxX86Size-2 && (b[i] == 0x66 || b[i] == 0xf2 || b[i] == 0xf3 || b[i] == 0x64 || b[i] == 0x65 || long && b[i]&0xf0 == 0x40) {
		i++
	}
	// In 32-bit code, the vector prefixes are other instructions unless a register operand seems to follow.
	vector := long || b[i+1] >= 0xc0
	var opcodeMap byte
	switch first, second := b[i], b[i+1]; {
	case first == 0xc5 && vector:
		opcodeMap, i = 1, i+2
	case first == 0xc4 && vector:
		opcodeMap, i = second&0x1f, i+3
	case first == 0x62 && vector:
		opcodeMap, i = second&7, i+4
	case first != 0x0f:
		return 0
	case second == 0x38:
		opcodeMap, i = 2, i+2
	case second == 0x3a:
		opcodeMap, i = 3, i+2
	case second == 0x01, second == 0x0d, second&0xf8 == 0x18, second == 0xae, second == 0xc7:
		opcodeMap, i = 1, i+1
	default:
		return 0
	}
	opcode := b[i]
	if opcodeMap == 1 && opcode == 0x77 { // vzeroupper
		return i + 1
	}
	i += 1 + operandSize(b[i+1:])
	if opcodeMap == 3 || opcodeMap == 1 && (opcode&0xfc == 0x70 || opcode == 0xc2 || 0xc4 <= opcode && opcode <= 0xc6) {
		i++ // an immediate
	}
	return i
}

// operandSize measures a ModRM byte with its SIB byte and displacement.
func operandSize(b []byte) int {
	mode, base, size := b[0]>>6, b[0]&7, 1
	if mode != 3 && base == 4 {
		base, size = b[1]&7, 2
	}
	switch {
	case mode == 1:
		size++
	case mode == 2, mode == 0 && base == 5:
		size += 4
	}
	return size
}
