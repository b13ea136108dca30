"""Spends as many milliseconds of CPU time in hot as its argument says, prints a sum, and exits with status 3."""
import sys
import time


def hot(n):
    x = 1
    for i in range(n):
        x = (x * 31 + i) & 0xFFFFFF
    return x


limit = time.process_time() + int(sys.argv[1]) / 1000
while time.process_time() < limit:
    hot(50000)
print("sum", hot(1000))
sys.exit(3)
