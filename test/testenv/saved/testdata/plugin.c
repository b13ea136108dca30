// Two builds have their code at the same addresses, under another NAME and with another ROOM in its frame.
typedef void sampler(const char *frames);

__attribute__((noipa)) static void NAME(sampler *sample, const char *frames) {
  volatile char room[ROOM];
  room[0] = 0;
  sample(frames);
}

void enter(sampler *sample, const char *frames) { NAME(sample, frames); }
