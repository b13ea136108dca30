// Does nothing but call, which is the worst case for a profiler's flags.
const fib = (n) => (n < 2 ? n : fib(n - 1) + fib(n - 2));
console.log(fib(Number(process.argv[2])));
