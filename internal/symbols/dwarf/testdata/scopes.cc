// GCC gives no linkage name to what is local to a unit.
volatile int sink;

namespace shop {
namespace {
struct Cart {
	__attribute__((noinline)) void add();
};
void Cart::add() { sink++; }
} // namespace

__attribute__((noinline)) static void pay() { sink--; }

__attribute__((noinline)) void visit() {
	struct Local {
		__attribute__((noinline)) static void leave() { sink = 0; }
	};
	Cart().add();
	pay();
	Local::leave();
}
} // namespace shop

int main() { shop::visit(); }
