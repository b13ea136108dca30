// One function so long that it holds every address which the commands look up.
void wide(void) { __asm__ volatile(".space 0x60000"); }
