// Makes up pages of text, and counts their words. One function is far slower than it needs to be.
#include <stdio.h>
#include <string.h>

enum { PAGES = 40000, PAGE_SIZE = 2048 };

static unsigned long long seed = 1;

static void make_page(char *page) {
  static const char letters[] = "EEEEeeeeTTttAAaaOOooIIiiNnSs    ";
  for (int i = 0; i < PAGE_SIZE; i++) {
    seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
    page[i] = letters[seed >> 59];
  }
  page[PAGE_SIZE] = 0;
}

static void lower_case(char *page) {
  for (size_t i = 0; i < strlen(page); i++)
    page[i] |= 0x20; // enough for letters and spaces
}

static long count_words(const char *page) {
  long words = 0;
  for (int i = 1; page[i]; i++)
    words += (page[i - 1] == ' ') & (page[i] != ' ');
  return words;
}

static unsigned checksum(unsigned sum, const char *page) {
  for (int i = 0; page[i]; i++)
    sum = (sum ^ page[i]) * 16777619;
  return sum;
}

int main(void) {
  static char page[PAGE_SIZE + 1];
  long words = 0;
  unsigned sum = 0;
  for (int i = 0; i < PAGES; i++) {
    make_page(page);
    lower_case(page);
    words += count_words(page);
    sum = checksum(sum, page);
  }
  printf("%ld words, checksum %08x\n", words, sum);
}
