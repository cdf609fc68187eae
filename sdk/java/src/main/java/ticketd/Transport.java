package ticketd;

import com.google.protobuf.Message;

/** What stands between a client's calls and either the servers or the fake. */
interface Transport {
  /**
   * One call.
   *
   * @param method such as "IdService/NextBlocks"
   * @param response any message of the answer's type
   * @param count how many IDs an answer spends
   */
  record Request(String method, Message message, Message response, String sequence, int count) {}

  Message call(Request request, long deadlineMs);

  /** Null until it is known. */
  String clusterId();

  void close() throws InterruptedException;
}
