// A Windows program that crashes, and has a second thread write the minidump crash.dmp into its
// working folder. It needs no headers and no C library, so any compiler for Windows builds it.
typedef unsigned long DWORD;
typedef void *HANDLE;
#define API __declspec(dllimport)
#define KEEP __attribute__((noinline))

#pragma pack(push, 4)
struct exception_information { DWORD thread; void *pointers; int in_client; };
#pragma pack(pop)

API HANDLE CreateEventA(void *, int, int, const char *);
API HANDLE CreateFileA(const char *, DWORD, DWORD, void *, DWORD, DWORD, HANDLE);
API HANDLE CreateThread(void *, unsigned long long, DWORD (*)(void *), void *, DWORD, DWORD *);
API HANDLE GetCurrentProcess(void);
API DWORD GetCurrentProcessId(void);
API DWORD GetCurrentThreadId(void);
API int MiniDumpWriteDump(HANDLE, DWORD, HANDLE, int, struct exception_information *, void *, void *);
API int SetEvent(HANDLE);
API void *SetUnhandledExceptionFilter(long (*)(void *));
API void Sleep(DWORD);
API int TerminateProcess(HANDLE, unsigned);
API DWORD WaitForSingleObject(HANDLE, DWORD);

static const DWORD forever = -1;
static HANDLE resting, crashed;
static struct exception_information exception;
static int *volatile nowhere = (int *)0x10;
volatile int sink;

KEEP long on_fault(void *pointers) {
	exception.thread = GetCurrentThreadId();
	exception.pointers = pointers;
	SetEvent(crashed);
	for (;;) Sleep(forever);
}

KEEP void store(int value) { *nowhere = value; }

static inline __attribute__((always_inline)) void fail(int value) {
	store(value + 1);
	sink++;
}

KEEP void inner(int value) {
	volatile int padding[100];
	padding[value] = value;
	fail(padding[value]);
	sink++;
}

KEEP void outer(int value) {
	int a = sink, b = sink, c = sink; // these live in saved registers
	inner(value + a);
	sink = a * b + c;
}

KEEP DWORD crasher(void *unused) {
	outer(sink);
	return sink;
}

KEEP void rest(void) {
	SetEvent(resting);
	Sleep(forever);
	sink++;
}

KEEP DWORD sleeper(void *unused) {
	rest();
	return sink;
}

#ifdef BUSY
static volatile int spinning;

KEEP void spin(void) {
	for (;;) spinning = 1;
}

KEEP DWORD spinner(void *unused) {
	void (*volatile work)(void) = spin;
	work();
	return sink;
}
#endif

void start(void) {
#ifdef BUSY
	CreateThread(0, 0, spinner, 0, 0, 0);
	while (!spinning) Sleep(1);
#endif
	resting = CreateEventA(0, 0, 0, 0);
	crashed = CreateEventA(0, 0, 0, 0);
	SetUnhandledExceptionFilter(on_fault);
	CreateThread(0, 0, sleeper, 0, 0, 0);
	WaitForSingleObject(resting, forever);
	CreateThread(0, 0, crasher, 0, 0, 0);
	WaitForSingleObject(crashed, forever);
	const DWORD for_writing = 0x40000000, create_always = 2;
	HANDLE file = CreateFileA("crash.dmp", for_writing, 0, 0, create_always, 0, 0);
	int written = MiniDumpWriteDump(GetCurrentProcess(), GetCurrentProcessId(), file, 0, &exception, 0, 0);
	TerminateProcess(GetCurrentProcess(), !written);
}
