// Compiled once for each UNIT; every unit adds COPIES instances of the templates below.
#include "shared.h"

#define JOIN2(a, b) a##b
#define JOIN(a, b) JOIN2(a, b)

namespace app {

template <int Id> struct Tile : lib::Shape, lib::Named {
  int side = Id;
  OUTLINE int area(int scale) const override { return lib::mix(side, scale) + lib::cascade<Id % 3>(scale); }
  OUTLINE int letter(int at) const override { return lib::rotate(side + at, Id % 7 + 1); }
};

template <class T, int Id> struct Worker {
  static OUTLINE int run(int seed) {
    lib::Guard guard(Id);
    lib::Array<lib::Pair<T, int>, 4 + Id % 5> pairs;
    pairs.each([&](auto &pair, int i) {
      pair.first = T(lib::cascade<Id % 4>(seed + i));
      pair.second = i;
    });
    lib::sort(pairs.items, 4 + Id % 5, [](const auto &a, const auto &b) { return a < b; });
    Tile<Id> tile;
    escape(&tile);
    return lib::mix(pairs[0].second, tile.area(seed));
  }
};

namespace {

template <int Id> OUTLINE int choose(int x) {
  switch (x & 7) {
  case 0: return Worker<short, Id>::run(x);
  case 1: return lib::cascade<2>(x + Id);
  case 2: return opaque(x) + Id;
  case 3: return int(weigh(x * 0.5));
  case 4: return lib::mix(x, Id);
  default: return Id;
  }
}

template <int From, int Count> INLINE int all(int x) {
  if constexpr (Count == 1)
    return choose<From>(x);
  else
    return all<From, Count / 2>(x) + all<From + Count / 2, Count - Count / 2>(x + 1);
}

} // namespace
} // namespace app

// Every unit instantiates Worker<unsigned, 0>, so the linker discards all copies but one.
int JOIN(unit, UNIT)(int x) {
  return app::all<UNIT * COPIES + 1, COPIES>(x) + app::Worker<unsigned, 0>::run(x);
}
