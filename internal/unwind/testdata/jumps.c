// Leaves frames without returning from them: by longjmp, by setcontext, and through the exception unwinder.
#include <setjmp.h>
#include <ucontext.h>

#define KEEP __attribute__((noinline))
#define USE(x) __asm__ volatile("" : : "r"(x) : "memory")

#ifdef __cplusplus
extern "C" {
#endif

static volatile int size = 24, landed;
static jmp_buf buffer;

KEEP void jumps(void) { _longjmp(buffer, 1); }

// Its caller can only be found by the frame pointer, which a jump overwrites.
KEEP void passes(void (*next)(void)) {
	char room[size];
	USE(room);
	next();
	USE(room);
}

KEEP void sets_jump(void) {
	if (!_setjmp(buffer)) passes(jumps);
	landed++;
}

#if defined __GLIBC__ && defined __x86_64__
static ucontext_t context;
static volatile int resumed;

KEEP void resumes(void) { setcontext(&context); }

KEEP void gets_context(void) {
	getcontext(&context);
	if (!resumed++) passes(resumes);
}
#else
KEEP void gets_context(void) {}
#endif

#ifdef __cplusplus
struct Guard {
	~Guard() { USE(this); }
};

KEEP void throws(void) { throw 1; }

KEEP void cleans_up(void) {
	Guard guard;
	passes(throws);
}

KEEP void catches(void) {
	try {
		cleans_up();
	} catch (int) {
		landed++;
	}
}
}
#elif defined __EXCEPTIONS
// C cannot catch, but has clean-ups, which run as they do when a thread is cancelled.
#include <unwind.h>

static volatile int cleaned;
static struct _Unwind_Exception exception;

static _Unwind_Reason_Code stops(int version, _Unwind_Action actions, _Unwind_Exception_Class class,
		struct _Unwind_Exception *thrown, struct _Unwind_Context *frame, void *argument) {
	if (cleaned) _longjmp(buffer, 1);
	return _URC_NO_REASON;
}

static void clean(int *guard) { cleaned = 1; }

KEEP void throws(void) {
	_Unwind_ForcedUnwind(&exception, stops, 0);
	USE(0);
}

KEEP void cleans_up(void) {
	__attribute__((cleanup(clean))) int guard = 0;
	passes(throws);
}

KEEP void catches(void) {
	if (!_setjmp(buffer)) passes(cleans_up);
	landed += cleaned;
}
#else
KEEP void catches(void) { landed++; }
#endif

int main(void) {
	passes(sets_jump);
	passes(gets_context);
	catches();
	return landed != 2;
}
