#include "runtime/loans.hpp"

#include <algorithm>
#include <list>

#include "runtime/context.hpp"
#include "runtime/warning.hpp"

namespace ingot::runtime {

struct Loan {
  Context& context;
  std::function<void()> released;
  std::unique_ptr<Event> last_use = {};
};

namespace {

struct Ending {
  std::mutex mutex;
  std::list<std::unique_ptr<Loan>> loans;
};

Ending& ending() {
  static Ending& instance = *new Ending;
  return instance;
}

// A device that has failed, or was left behind by a fork, runs nothing more.
bool is_over(const Loan& loan) try {
  loan.context.require_usable();
  return loan.last_use == nullptr || loan.last_use->is_reached();
} catch (const Error&) {
  return true;
}

std::unique_ptr<Event> mark_last_use(Context& context) try {
  context.require_usable();
  return context.hardware().mark();
} catch (const Error&) {
  return nullptr;
}

}  // namespace

BufferRef borrow_memory(Context& context, void* memory, std::int64_t bytes, std::function<void()> released) {
  return BufferRef(new Buffer{.memory = memory, .capacity = bytes, .loan = new Loan{context, std::move(released)}});
}

BufferRef destination_memory(void* memory, std::int64_t bytes) {
  return BufferRef(new Buffer{.memory = memory, .capacity = bytes});
}

void end_loan(Buffer* buffer) noexcept {
  std::unique_ptr<Loan> loan(std::unique_ptr<Buffer>(buffer)->loan);
  if (loan == nullptr || !loan->released) return;
  loan->last_use = mark_last_use(loan->context);
  {
    const std::scoped_lock lock(ending().mutex);
    ending().loans.push_back(std::move(loan));
  }
  settle_loans();
}

void settle_loans() noexcept {
  std::list<std::unique_ptr<Loan>> over;
  {
    auto& [mutex, loans] = ending();
    const std::scoped_lock lock(mutex);
    // Each device's work ends in order, so one of its loans that goes on spares asking about the later ones.
    std::vector<const Context*> busy;
    for (auto next = loans.begin(); next != loans.end();) {
      const auto loan = next++;
      if (std::ranges::count(busy, &(*loan)->context) > 0) continue;
      if (is_over(**loan)) {
        over.splice(over.end(), loans, loan);
      } else {
        busy.push_back(&(*loan)->context);
      }
    }
  }
  for (const std::unique_ptr<Loan>& loan : over) {
    try {
      loan->released();
    } catch (...) {
      warn_once("released", "the function that releases borrowed memory threw an exception");
    }
  }
}

}  // namespace ingot::runtime
