// Collectives between GPUs on NCCL, which is opened at run time. They run on a stream beside the device's own.
#include "runtime/cuda/api.hpp"
#include "runtime/cuda/event.hpp"
#include "runtime/network.hpp"

namespace ingot::runtime::cuda {
namespace {

// The binary interface of NCCL 2. Its header would need the CUDA runtime's, and a package of 200 MB to build with.
enum class Status : int { Success = 0, InProgress = 7 };
using Ranks = struct NcclComm*;
using UniqueId = std::array<std::byte, 128>;
enum class Type : int { I8, U8, I32, U32, I64, U64, F16, F32, F64 };
enum class Operation : int { Sum, Product, Max, Min };

struct Nccl {
  Library library = open_library("NCCL", {"libnccl.so.2"}, "Install it, or name its folder in LD_LIBRARY_PATH");

  template <class Function>
  Function* find(const char* name) const {
    return reinterpret_cast<Function*>(library.find(name));
  }
  using Reduce = Status(const void* from, void* to, std::size_t count, Type, Operation, Ranks, CUstream);
  using Gather = Status(const void* from, void* to, std::size_t count, Type, Ranks, CUstream);
  using Broadcast = Status(const void* from, void* to, std::size_t count, Type, int root, Ranks, CUstream);
  using Join = Status(Ranks*, int size, UniqueId, int rank);

  Status (*make_id)(UniqueId*) = find<Status(UniqueId*)>("ncclGetUniqueId");
  Join* join = find<Join>("ncclCommInitRank");
  Reduce* all_reduce = find<Reduce>("ncclAllReduce");
  Reduce* reduce_scatter = find<Reduce>("ncclReduceScatter");
  Gather* all_gather = find<Gather>("ncclAllGather");
  Broadcast* broadcast = find<Broadcast>("ncclBroadcast");
  Status (*poll)(Ranks, Status*) = find<Status(Ranks, Status*)>("ncclCommGetAsyncError");
  const char* (*describe)(Status) = find<const char*(Status)>("ncclGetErrorString");
  const char* (*last_error)(Ranks) = find<const char*(Ranks)>("ncclGetLastError");
};

const Nccl& nccl() {
  static const Nccl& instance = *new Nccl;
  return instance;
}

void check_nccl(Status status, const char* action) {
  if (status == Status::Success) return;
  fail(Error::Kind::Device, "NCCL could not {}: {}. {}", action, nccl().describe(status), nccl().last_error(nullptr));
}

Type type_of(DType dtype) {
  switch (dtype) {
    case DType::I32: return Type::I32;
    case DType::U32: return Type::U32;
    case DType::I64: return Type::I64;
    case DType::U64: return Type::U64;
    case DType::F32: return Type::F32;
    case DType::F64: return Type::F64;
    default: fail(Error::Kind::Internal, "NCCL cannot reduce {}", ir::name(dtype));
  }
}

Operation operation_of(Transfer::Fold fold) {
  return fold == Transfer::Fold::Sum ? Operation::Sum : fold == Transfer::Fold::Min ? Operation::Min : Operation::Max;
}

// Hardware::submit makes the GPU's context current, which is how NCCL knows its device.
class OverNccl final : public Transport {
 public:
  OverNccl(Hardware& gpu, int rank, int size, const UniqueId& id) : gpu_(gpu) {
    gpu_.submit([&] {
      check(api().cuCtxGetCurrent(&aside_.context), "find the context");
      const RelaxedScope scope(aside_.context);
      check(api().cuStreamCreate(&aside_.handle, CU_STREAM_NON_BLOCKING), "create a stream");
      settle(nccl().join(&ranks_, size, id, rank), "join the other ranks");
    });
  }

  void start(const Transfer& transfer) override {
    gpu_.submit([&] {
      CudaEvent(main_queue()).precede(aside_);
      queue(transfer, aside_.handle);
    });
  }

  void finish() override {
    gpu_.submit([&] { CudaEvent(aside_).precede(main_queue()); });
  }

  void run(const Transfer& transfer) override {
    gpu_.submit([&] { queue(transfer, main_queue().handle); });
  }

 private:
  Queue main_queue() const { return {aside_.context, static_cast<CUstream>(gpu_.native_stream())}; }

  // With NCCL_COMM_BLOCKING=0, a call may return before its work is in the stream. Asking also shows a network that
  // has failed since the last transfer.
  void settle(Status status, const char* action) const {
    if (status != Status::InProgress) check_nccl(status, action);
    check_nccl(nccl().poll(ranks_, &status), action);
    while (status == Status::InProgress) {
      std::this_thread::yield();
      check_nccl(nccl().poll(ranks_, &status), action);
    }
    check_nccl(status, action);
  }

  void queue(const Transfer& transfer, CUstream stream) const {
    const auto& [kind, fold, root, dtype, count, from, to] = transfer;
    Status status = Status::Success;
    if (kind == Transfer::Kind::AllGather) {
      status = nccl().all_gather(from, to, transfer.part_bytes(), Type::U8, ranks_, stream);
    } else if (kind == Transfer::Kind::Broadcast) {
      status = nccl().broadcast(from, to, transfer.part_bytes(), Type::U8, root, ranks_, stream);
    } else {
      Nccl::Reduce* reduce = kind == Transfer::Kind::AllReduce ? nccl().all_reduce : nccl().reduce_scatter;
      status = reduce(from, to, static_cast<std::size_t>(count), type_of(dtype), operation_of(fold), ranks_, stream);
    }
    settle(status, "queue a transfer");
  }

  Hardware& gpu_;
  Queue aside_;
  Ranks ranks_ = nullptr;
};

}  // namespace
}  // namespace ingot::runtime::cuda

void ingot_require_nccl() { ingot::runtime::cuda::nccl(); }

ingot::runtime::Transport* ingot_open_nccl(ingot::runtime::Hardware& gpu, int rank, int size,
                                           const std::function<void(std::span<std::byte>)>& share) {
  namespace cuda = ingot::runtime::cuda;
  cuda::UniqueId id{};
  if (rank == 0) cuda::check_nccl(cuda::nccl().make_id(&id), "make an id");
  share(id);
  return new cuda::OverNccl(gpu, rank, size, id);
}
