// Built with -O2 -g, twice() is both inlined and called, and scaled() has a clone.
volatile int sink;

namespace shapes {
template <class T> struct Box {
  __attribute__((noinline)) T area(T side) const { return side * side + sink; }
};
int twice(int x) { return sink = 2 * x; }
} // namespace shapes

namespace {
__attribute__((noinline)) int scaled(int x, int factor) { return sink = x * factor; }
} // namespace

int (*volatile pointer)(int) = shapes::twice;

int main(int argc, char **) { return shapes::Box<long>().area(argc) + shapes::twice(argc) + scaled(argc, 7); }
