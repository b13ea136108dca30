// Runs hot until it has used 25 times the CPU time that starting took or, given an argument, once
// for each byte of input. Then it prints a sum, and exits with status 3.
public class Hot {
    static volatile int sink;

    static int hot(int n) {
        int x = 1;
        for (int i = 0; i < n; i++) x = (x ^ x >>> 7) * 31 + i;
        return x;
    }

    static long used() throws Exception {
        try (var stat = new java.io.FileInputStream("/proc/thread-self/schedstat")) {
            return Long.parseLong(new String(stat.readAllBytes()).split(" ")[0]);
        }
    }

    static void work(int calls) {
        for (int i = 0; i < calls; i++) sink = hot(1000000);
    }

    public static void main(String[] args) throws Exception {
        if (args.length == 0) {
            for (long limit = 25 * used(); used() < limit; ) work(30);
        } else {
            work(10);
            System.out.println("ready " + ProcessHandle.current().pid());
            while (System.in.read() >= 0) {
                work(30);
                System.out.println("done");
            }
        }
        System.out.print("sum ");
        System.out.println(hot(1000));
        System.exit(3);
    }
}
