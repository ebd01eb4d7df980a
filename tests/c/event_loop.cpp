// event_loop IN-FLIGHT REQUESTS: coroutines on one thread, each with a scope across a suspension.
#include <rangemark.h>

#include <coroutine>
#include <deque>
#include <string>

RANGEMARK_DEFINE_DOMAIN(d, "D_ROCTX");

using Queue = std::deque<std::coroutine_handle<>>;

struct Task {
  struct promise_type {
    Task get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
};

struct Turn : std::suspend_always {
  Queue &queue;
  void await_suspend(std::coroutine_handle<> handle) const { queue.push_back(handle); }
};

static void parse() { RANGEMARK_SCOPE_FIELDS(d, "parse", "bytes", 5); }

static Task get(Queue &queue) {
  RANGEMARK_SCOPE(d, "get");
  co_await Turn{{}, queue};
  RANGEMARK_FIELD(d, "bytes", 100);
  RANGEMARK_SCOPE_AT(d, 2, "fine");
  co_await Turn{{}, queue};
  RANGEMARK_FIELD(d, "bytes", 999);
}

static Task put(Queue &queue) {
  RANGEMARK_SCOPE(d, "put");
  co_await Turn{{}, queue};
  parse();
  RANGEMARK_FIELD(d, "bytes", 1);
}

int main(int, char **words) {
  const size_t most = std::stoul(words[1]), requests = std::stoul(words[2]);
  Queue queue;
  for (size_t sent = 0; sent < requests || !queue.empty();) {
    if (sent < requests && queue.size() < most) {
      sent++ % 10 < 7 ? get(queue) : put(queue);
    } else {
      const auto next = queue.front();
      queue.pop_front();
      next.resume();
    }
  }
}
