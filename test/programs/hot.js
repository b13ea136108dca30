// Spends as many milliseconds of CPU time in hot as its argument says, prints a sum, and exits with status 3.
function hot(n) {
  let x = 1;
  for (let i = 0; i < n; i++) x = (Math.imul(x, 31) + i) | 0;
  return x;
}

const limit = process.argv[2] * 1000;
const began = process.cpuUsage();
// A call through a built-in is not inlined, so hot keeps a frame.
const call = new Proxy(hot, {});
while (process.cpuUsage(began).user < limit) call(5e6);
console.log("sum", hot(1000));
process.exitCode = 3;
