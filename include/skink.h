/* skink.h: tell the skink profiler what a program is doing.
 *
 * For C11 and C++11 with gcc or clang. There is nothing to link and no flag to
 * pass. With SKINK_DISABLE defined, and where skink cannot record, every macro
 * compiles to nothing and evaluates no argument. Names that end in an
 * underscore are private. docs/labels.md has the binary formats.
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef SKINK_H
#define SKINK_H

#include <stddef.h>
#include <stdint.h>

#if !defined(SKINK_DISABLE) && defined(__GNUC__) && defined(__linux__) &&          \
    ((defined(__x86_64__) && defined(__LP64__)) || defined(__i386__) ||            \
     (defined(__AARCH64EL__) && defined(__LP64__)) ||                              \
     (defined(__ARMEL__) && (defined(__thumb2__) || !defined(__thumb__))))
#define SKINK_ENABLED 1
#else
#define SKINK_ENABLED 0
#endif

/* Labels
 *
 * A label is a frame with a name of your choice. It lasts from its declaration
 * to the end of the enclosing block, and appears below the function that holds it.
 *
 *     SKINK_LABEL("Layout");                   a string literal
 *     SKINK_LABEL_TEXT(path);                  any C string, which is copied
 *     SKINK_LABEL_TEXT_N(s.data(), s.size());  the same, of at most that length
 *
 * Each has a form that takes a category first, which is a string literal:
 *
 *     SKINK_LABEL_IN("Graphics", "Paint");
 */
#define SKINK_LABEL(name) SKINK_LABEL_IN("", name)
#define SKINK_LABEL_TEXT(text) SKINK_LABEL_TEXT_IN("", text)
#define SKINK_LABEL_TEXT_N(text, length) SKINK_LABEL_TEXT_N_IN("", text, length)
#define SKINK_LABEL_TEXT_IN(category, text) SKINK_LABEL_TEXT_N_IN(category, text, SKINK_LABEL_MAX)

/* A longer name is cut, on a character boundary. In bytes. */
#define SKINK_LABEL_MAX 128

#define SKINK_JOIN_(a, b) a##b
#define SKINK_NAME_(prefix, n) SKINK_JOIN_(prefix, n)

#if !SKINK_ENABLED

/* Declarations, like the real ones, which keep their arguments from counting as unused. */
#ifdef __cplusplus
#define SKINK_LABEL_NONE_(size) static_assert((size) != 0, "")
#else
#define SKINK_LABEL_NONE_(size) _Static_assert((size) != 0, "")
#endif
#define SKINK_LABEL_IN(category, name) SKINK_LABEL_NONE_(sizeof("" category "" name))
#define SKINK_LABEL_TEXT_N_IN(category, text, length) \
    SKINK_LABEL_NONE_(sizeof("" category) + sizeof(!(text)) + sizeof(!(length)))

#else

#define SKINK_LABEL_IN(category, name) SKINK_LABEL_(__COUNTER__, "" category "\0" name)
#define SKINK_LABEL_TEXT_N_IN(category, text, length) \
    SKINK_LABEL_TEXT_(__COUNTER__, "" category "\0", text, length)

#define SKINK_LABEL_(n, names)                         \
    struct skink_label_ SKINK_NAME_(skink_record_, n); \
    SKINK_LABEL_GUARD_(n) = skink_label_push_(&SKINK_NAME_(skink_record_, n), names, 0)
#define SKINK_LABEL_TEXT_(n, names, text, length)           \
    struct skink_label_text_ SKINK_NAME_(skink_record_, n); \
    SKINK_LABEL_GUARD_(n) = skink_label_push_text_(&SKINK_NAME_(skink_record_, n), names, text, length)
#define SKINK_LABEL_GUARD_(n) \
    struct skink_label_ *SKINK_NAME_(skink_guard_, n) __attribute__((__cleanup__(skink_label_pop_), __unused__))

/* Always part of its caller, even without optimisation, and never a symbol. */
#define SKINK_INLINE_ \
    extern __inline__ __attribute__((__gnu_inline__, __always_inline__, __artificial__, __no_instrument_function__))

#ifdef __cplusplus
#define SKINK_ADDRESS_(pointer) reinterpret_cast<uintptr_t>(pointer)
#define SKINK_NULL_ nullptr
extern "C" {
#else
#define SKINK_ADDRESS_(pointer) ((uintptr_t)(pointer))
#define SKINK_NULL_ NULL
#endif

/* A record of version 1. It lies in the stack frame of the function that pushed it. */
struct skink_label_ {
    uintptr_t cookie;  /* SKINK_LABEL_COOKIE_ ^ the record's address ^ 1 if text follows; 0 once popped */
    uintptr_t push;    /* the address of the push mark */
    const char *names; /* the category and the name, each with its terminator */
};

struct skink_label_text_ {
    struct skink_label_ label;
    char text[SKINK_LABEL_MAX]; /* terminated unless it is full */
};

#ifdef __LP64__
#define SKINK_LABEL_COOKIE_ 0xd1a7c0de9b5e1a10u
#else
#define SKINK_LABEL_COOKIE_ 0x9b5e1a10u
#endif

/* skink looks for records only in the frames of a binary that has this note. */
__asm__(".ifndef .Lskink_label_note\n"
        ".pushsection .note.skink.labels, \"a\", %note\n"
        ".balign 4\n"
        ".Lskink_label_note: .long 6, 4, 0x4c42414c\n"
        ".asciz \"skink\"\n"
        ".balign 4\n"
        ".long 1\n"
        ".popsection\n"
        ".endif");

/* The marks are instructions that do nothing. They show skink which code lies within
 * a label, and so tell a live record from one that longjmp has left behind. */
#if defined(__x86_64__) || defined(__i386__)
#define SKINK_PUSH_MARK_ ".byte 0x0f, 0x1f, 0x80, 0x73, 0x6b, 0x31, 0x28"
#define SKINK_POP_MARK_ ".byte 0x0f, 0x1f, 0x80, 0x73, 0x6b, 0x31, 0x29"
#elif defined(__aarch64__)
#define SKINK_PUSH_MARK_ "movz xzr, #0x5b28"
#define SKINK_POP_MARK_ "movz xzr, #0x5b29"
#else
#define SKINK_PUSH_MARK_ "mov r9, r9"
#define SKINK_POP_MARK_ "mov r10, r10"
#endif

#ifdef __i386__
extern const char skink_image_[] __asm__("__ehdr_start") __attribute__((__visibility__("hidden")));
#endif

SKINK_INLINE_ struct skink_label_ *skink_label_push_(struct skink_label_ *label, const char *names, uintptr_t has_text) {
    uintptr_t cookie = SKINK_ADDRESS_(label) ^ (SKINK_LABEL_COOKIE_ ^ has_text), push;
#ifdef __x86_64__
    /* A function that calls nothing keeps its variables below the stack pointer,
     * where no sample sees them. This call never happens, but the compiler cannot know. */
    void (*never)(void) = SKINK_NULL_;
    __asm__("" : "+r"(never));
    if (__builtin_expect(never != SKINK_NULL_, 0)) {
        never();
        __builtin_trap();
    }
#endif
    label->names = names;
    /* The record is whole before the mark. */
#if defined(__x86_64__)
    __asm__ __volatile__("lea {.Lskink%=(%%rip), %0|%0, [rip + .Lskink%=]}\n\tmov {%0, %1|%1, %0}\n\tmov {%3, %2|%2, %3}\n"
                         ".Lskink%=: " SKINK_PUSH_MARK_
                         : "=&r"(push), "=m"(label->push), "=m"(label->cookie) : "r"(cookie) : "memory");
#elif defined(__i386__)
    /* Reading the program counter would take a call, which the unwind tables know nothing of. */
    push = SKINK_ADDRESS_(skink_image_);
    __asm__ __volatile__(".byte 0x2d; .long __ehdr_start - .Lskink%=\n\tmov {%0, %1|%1, %0}\n\tmov {%3, %2|%2, %3}\n" /* sub from eax */
                         ".Lskink%=: " SKINK_PUSH_MARK_
                         : "+&a"(push), "=m"(label->push), "=m"(label->cookie) : "r"(cookie) : "memory", "cc");
#else
    __asm__ __volatile__("adr %0, .Lskink%=\n\tstr %0, %1\n\tstr %3, %2\n"
                         ".Lskink%=: " SKINK_PUSH_MARK_
                         : "=&r"(push), "=m"(label->push), "=m"(label->cookie) : "r"(cookie) : "memory");
#endif
    return label;
}

SKINK_INLINE_ struct skink_label_ *skink_label_push_text_(struct skink_label_text_ *label, const char *names,
                                                          const char *text, size_t length) {
    size_t i = 0;
    __asm__("" : "+r"(text) : : "memory"); /* or gcc warns of reads past a short string that cannot happen */
    for (; text && i < length && i < SKINK_LABEL_MAX && text[i]; i++)
        label->text[i] = text[i];
    if (i < SKINK_LABEL_MAX)
        label->text[i] = 0;
    return skink_label_push_(&label->label, names, 1);
}

SKINK_INLINE_ void skink_label_pop_(struct skink_label_ **guard) {
    volatile uintptr_t *cookie = &(*guard)->cookie;
    __asm__ __volatile__(SKINK_POP_MARK_ : : : "memory");
    *cookie = 0;
}

#ifdef __cplusplus
}
#endif

#endif /* labels */

#endif /* SKINK_H */
