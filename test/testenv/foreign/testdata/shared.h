// Templates and inline functions that every unit instantiates. Nothing here needs a system header.
#pragma once

#define INLINE inline __attribute__((always_inline))
#define OUTLINE __attribute__((noinline))
#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif
#if defined(_WIN32) && defined(__i386__)
#define STDCALL __stdcall
#define FASTCALL __fastcall
#else
#define STDCALL
#define FASTCALL
#endif

extern "C" {
extern volatile int sink;
// The optimiser cannot see into these, and must assume that they throw.
int opaque(int);
void escape(void *);
double weigh(double);
}

namespace lib {

INLINE int rotate(int x, int by) { return int(unsigned(x) << by | unsigned(x) >> (32 - by)); }

INLINE int mix(int a, int b) {
  sink = a;
  return rotate(a ^ b, 5) * 31 + b;
}

template <int N> INLINE int cascade(int x) {
  if constexpr (N == 0) {
    return opaque(x);
  } else {
    sink = x + N;
    return mix(cascade<N - 1>(x * 3), N);
  }
}

template <class T, int N> struct Array {
  T items[N];
  INLINE T &operator[](int i) { return items[i]; }
  template <class F> INLINE void each(F f) {
    for (int i = 0; i < N; i++)
      f(items[i], i);
  }
};

template <class A, class B> struct Pair {
  A first;
  B second;
  INLINE bool operator<(const Pair &o) const {
    return first != o.first ? first < o.first : second < o.second;
  }
};

template <class T> INLINE void swap(T &a, T &b) {
  T kept = a;
  a = b;
  b = kept;
}

template <class T, class Less> OUTLINE void sort(T *items, int n, Less less) {
  if (n < 2)
    return;
  int low = 0;
  for (int i = 1; i < n; i++)
    if (less(items[i], items[0]))
      swap(items[++low], items[i]);
  swap(items[0], items[low]);
  sort(items, low, less);
  sort(items + low + 1, n - low - 1, less);
}

struct Guard {
  int id;
  INLINE explicit Guard(int n) : id(n) { sink = n; }
  INLINE ~Guard() { sink = mix(id, sink); }
};

struct Shape {
  virtual int area(int scale) const = 0;
};

struct Named {
  virtual int letter(int at) const = 0;
};

} // namespace lib

int frames(int);
int archived(int);
extern "C" EXPORT int exported(int);
