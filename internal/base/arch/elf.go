package arch

import "debug/elf"

var elfMachines = map[elf.Machine]Arch{elf.EM_X86_64: AMD64, elf.EM_386: I386, elf.EM_AARCH64: ARM64, elf.EM_ARM: ARM}

// OfELF returns the architecture that an ELF header names, or Unknown.
func OfELF(machine elf.Machine) Arch { return elfMachines[machine] }
