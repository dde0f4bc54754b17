// The job of test_runtimes.py on a JVM, which also uses SIGSEGV for null and stack checks.
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.TreeMap;
import java.util.concurrent.CountDownLatch;
import sun.misc.Signal;

public class Job {
    static final int THREADS = 4, SHARE = 64 << 20;

    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    static long churn() {
        var recent = new TreeMap<Integer, String>();
        long sum = 0;
        for (int i = 0; i < 1_000_000; i++) {
            recent.put(i % 1000, i % 100_000 == 0 ? null : Integer.toString(i));
            try {
                sum += recent.get(i % 1000).length();
            } catch (NullPointerException absent) {
                sum--;
            }
        }
        for (int i = 0; i < 50; i++) {
            try {
                descend(0);
            } catch (StackOverflowError full) {
                sum++;
            }
        }
        return sum;
    }

    static ByteBuffer fill(int index) {
        var block = index == 0 ? ByteBuffer.allocateDirect(SHARE) : ByteBuffer.allocate(SHARE);
        while (block.hasRemaining()) block.putLong(1);
        return block;
    }

    static int shell(String script) throws Exception {
        return new ProcessBuilder("sh", "-c", script).inheritIO().start().waitFor();
    }

    public static void main(String[] arguments) throws Exception {
        var held = new ByteBuffer[THREADS];
        var sums = new long[THREADS];
        var threads = new ArrayList<Thread>();
        for (int i = 0; i < THREADS; i++) {
            int index = i;
            threads.add(new Thread(() -> {
                sums[index] = churn();
                held[index] = fill(index);
            }));
        }
        threads.forEach(Thread::start);
        for (var thread : threads) thread.join();
        System.gc();
        System.out.println("sums " + Arrays.toString(sums));

        var child = new ProcessBuilder("dd", "if=/dev/zero", "bs=64M", "count=1", "status=none").start();
        long bytes = child.getInputStream().readNBytes(1).length;
        Files.writeString(Path.of("status"), Files.readString(Path.of("/proc/self/status")));
        Thread.sleep(500);
        bytes += child.getInputStream().transferTo(java.io.OutputStream.nullOutputStream());
        System.out.println("child " + bytes + " " + child.waitFor());
        System.out.println("held " + Arrays.stream(held).mapToLong(ByteBuffer::capacity).sum());

        var caught = new CountDownLatch(1);
        Signal.handle(new Signal("USR1"), signal -> caught.countDown());
        System.out.println("shell " + shell("kill -USR1 $PPID; exit 3") + " " + shell("kill $$"));
        caught.await();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("done")));
        shell("kill -TERM $PPID");
        Thread.sleep(Long.MAX_VALUE);
    }
}
