// Runs hot until it has used 18 times the CPU time that starting took, prints a sum, and exits with status 3.
function hot(n) {
  let x = 1;
  for (let i = 0; i < n; i++) x = (Math.imul(x, 31) + i) | 0;
  return x;
}

const used = () => process.cpuUsage().user + process.cpuUsage().system;
const limit = 18 * used();
// A call through a built-in is not inlined, so hot keeps a frame.
const call = new Proxy(hot, {});
while (used() < limit) call(5e6);
console.log("sum", hot(1000));
process.exitCode = 3;
