// Calls hot as many times as its argument says, or until its input ends, prints a sum, and exits with status 3.
public class Hot {
    static volatile boolean ended;
    static volatile int sink;

    static int hot(int n) {
        int x = 1;
        for (int i = 0; i < n; i++) x = (x ^ x >>> 7) * 31 + i;
        return x;
    }

    public static void main(String[] args) throws Exception {
        boolean waits = args[0].equals("wait");
        for (int i = waits ? 30 : Integer.parseInt(args[0]); i > 0; i--) sink = hot(1000000);
        if (waits) {
            System.out.println("ready " + ProcessHandle.current().pid());
            while (System.in.read() >= 0) {
                for (int i = 0; i < 60; i++) sink = hot(1000000);
                System.out.println("done");
            }
        }
        System.out.print("sum ");
        System.out.println(hot(1000));
        System.exit(3);
    }
}
