// Scopes in coroutines, which the main thread starts and a worker finishes.
#include <rangemark.h>

#include <coroutine>
#include <deque>
#include <thread>

RANGEMARK_DEFINE_DOMAIN(moving, "MOVING_ROCTX");

namespace {

struct Queue : std::deque<std::coroutine_handle<>> {
  static bool await_ready() { return false; }
  void await_suspend(std::coroutine_handle<> waiting) { push_back(waiting); }
  void await_resume() {}
};

struct Detached {
  struct promise_type {
    static Detached get_return_object() { return {}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
};

Detached job(Queue *queue) {
  RANGEMARK_SCOPE(moving, "job");
  Queue &turn = *queue;
  co_await turn;
}

void drain(const Queue *queue) {
  RANGEMARK_SCOPE(moving, "pool");
  for (auto waiting : *queue) waiting.resume();
}

} // namespace

int main() {
  Queue queue;
  for (int left = 3; left > 0; left--) job(&queue);
  std::thread(drain, &queue).join();
  RANGEMARK_SCOPE(moving, "later");
}
