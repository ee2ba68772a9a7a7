// The network on MPI. It uses a communicator of its own, so the host program may use MPI too.
#include "runtime/network.hpp"

#include <mpi.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <future>
#include <thread>

#include "ir/fail.hpp"

namespace ingot::runtime {
namespace {

using Clock = std::chrono::steady_clock;
using Kind = Transfer::Kind;

// Polling without a pause is quickest, but a transfer that takes this long is likely waiting for another rank.
constexpr std::chrono::milliseconds busy_polling(200);
constexpr std::chrono::microseconds pause_between_polls(50);

void check(int status, const char* action) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> cause{};
  int length = 0;
  MPI_Error_string(status, cause.data(), &length);
  fail(Error::Kind::Device, "MPI could not {}: {}", action, cause.data());
}

MPI_Datatype type_of(DType dtype) {
  switch (dtype) {
    case DType::I32: return MPI_INT32_T;
    case DType::I64: return MPI_INT64_T;
    case DType::F32: return MPI_FLOAT;
    case DType::F64: return MPI_DOUBLE;
    default: break;
  }
  switch (ir::size_of(dtype)) {
    case 1: return MPI_UINT8_T;
    case 2: return MPI_UINT16_T;
    case 4: return MPI_UINT32_T;
    default: return MPI_UINT64_T;
  }
}

MPI_Op operation_of(Transfer::Fold fold) {
  return fold == Transfer::Fold::Sum ? MPI_SUM : fold == Transfer::Fold::Min ? MPI_MIN : MPI_MAX;
}

void wait_for(MPI_Request request, Network::Seconds timeout) {
  const Clock::time_point start = Clock::now();
  for (int is_done = 0;;) {
    check(MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), "finish a transfer");
    if (is_done != 0) return;
    const Network::Seconds waited = Clock::now() - start;
    if (waited > timeout) fail(Error::Kind::Device, "another rank did not answer within {} s", timeout.count());
    waited < busy_polling ? std::this_thread::yield() : std::this_thread::sleep_for(pause_between_polls);
  }
}

class Mpi final : public Network {
 public:
  Mpi() {
    check(MPI_Comm_dup(MPI_COMM_WORLD, &ranks_), "make a communicator");
    MPI_Comm_set_errhandler(ranks_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(ranks_, &rank);
    MPI_Comm_size(ranks_, &size);

    MPI_Comm neighbours = MPI_COMM_NULL;
    check(MPI_Comm_split_type(ranks_, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &neighbours), "find the local ranks");
    MPI_Comm_rank(neighbours, &local_rank);
    MPI_Comm_free(&neighbours);

    int threading = MPI_THREAD_SINGLE;
    MPI_Query_thread(&threading);
    serves_any_thread_ = threading >= MPI_THREAD_SERIALIZED;
  }

  void run(const Transfer& transfer, Seconds timeout) override {
    finish();
    carry_out(transfer, timeout);
  }

  // MPI moves a transfer on only while it is called, so one that is to overlap with other work needs a thread.
  void start(const Transfer& transfer, Seconds timeout) override {
    if (!serves_any_thread_) return run(transfer, timeout);
    started_ = std::async(std::launch::async, [this, transfer, timeout, last = std::move(started_)]() mutable {
      if (last.valid()) last.get();
      carry_out(transfer, timeout);
    });
  }

  void finish() override {
    if (started_.valid()) started_.get();
  }

 private:
  void carry_out(const Transfer& transfer, Seconds timeout) const {
    MPI_Request request = MPI_REQUEST_NULL;
    check(post(transfer, &request), "start a transfer");
    wait_for(request, timeout);
  }

  int post(const Transfer& transfer, MPI_Request* request) const {
    const auto& [kind, fold, root, dtype, elements, from, to] = transfer;
    const auto count = static_cast<int>(elements);
    MPI_Datatype type = type_of(dtype);
    switch (kind) {
      case Kind::AllReduce:
        return MPI_Iallreduce(from == to ? MPI_IN_PLACE : from, to, count, type, operation_of(fold), ranks_, request);
      case Kind::AllGather: return MPI_Iallgather(from, count, type, to, count, type, ranks_, request);
      case Kind::ReduceScatter:
        return MPI_Ireduce_scatter_block(from, to, count, type, operation_of(fold), ranks_, request);
      default:
        if (rank == root && from != to) std::memcpy(to, from, transfer.part_bytes());
        return MPI_Ibcast(to, count, type, root, ranks_, request);
    }
  }

  MPI_Comm ranks_ = MPI_COMM_NULL;
  bool serves_any_thread_ = false;
  std::future<void> started_;
};

/// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, whoever calls it.
void call_before_finalizing(void (*action)()) {
  static void (*const last_action)() = action;
  const auto on_delete = [](MPI_Comm, int, void*, void*) {
    last_action();
    return MPI_SUCCESS;
  };
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
}

/// Where ranks are stuck, MPI_Finalize would wait with them. A rank that ends without it has the launcher end them all.
void finalize_at_exit(bool (*is_sound)()) {
  static bool (*const may_wait)() = is_sound;
  static const pid_t owner = getpid();
  std::atexit([] {
    int is_finalized = 0;
    MPI_Finalized(&is_finalized);
    if (is_finalized == 0 && getpid() == owner && may_wait()) MPI_Finalize();
  });
}

}  // namespace
}  // namespace ingot::runtime

ingot::runtime::Network* ingot_open_network(void (*leave)(), bool (*is_sound)()) {
  namespace runtime = ingot::runtime;
  int is_initialized = 0, is_finalized = 0, threading = 0;
  MPI_Initialized(&is_initialized);
  MPI_Finalized(&is_finalized);
  if (is_finalized != 0) ingot::fail(ingot::Error::Kind::Device, "MPI has been finalized");
  if (is_initialized == 0) {
    runtime::check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading), "start");
    runtime::finalize_at_exit(is_sound);
  }
  auto* network = new runtime::Mpi;
  runtime::call_before_finalizing(leave);
  return network;
}
