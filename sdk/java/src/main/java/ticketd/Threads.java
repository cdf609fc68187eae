package ticketd;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The threads of one client. They never keep the JVM alive. */
final class Threads implements Executor {
  static final System.Logger LOG = System.getLogger("ticketd");

  private final CountDownLatch closing = new CountDownLatch(1);
  private final ThreadPoolExecutor pool =
      new ThreadPoolExecutor(
          0,
          Integer.MAX_VALUE,
          60,
          TimeUnit.SECONDS,
          new SynchronousQueue<>(),
          work -> {
            var thread = new Thread(work, "ticketd");
            thread.setDaemon(true);
            return thread;
          },
          new ThreadPoolExecutor.DiscardPolicy());

  @Override
  public void execute(Runnable work) {
    pool.execute(work);
  }

  boolean isClosing() {
    return closing.getCount() == 0;
  }

  /** Returns false, at once, if the client is closing. */
  boolean sleep(long ms) {
    try {
      return !closing.await(ms, TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      throw TicketdException.interrupted();
    }
  }

  void beginClosing() {
    closing.countDown();
  }

  void join() throws InterruptedException {
    pool.shutdown();
    // Only a name lookup, which cannot be cancelled, takes this long.
    pool.awaitTermination(1, TimeUnit.SECONDS);
  }
}
