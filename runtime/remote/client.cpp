// The device "remote://HOST:PORT/DEVICE". The stream, the plan cache and the pool work as for any device: a buffer's
// address is its id on the server, and an executable is the id of a plan there.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "ir/fail.hpp"
#include "ir/target_json.hpp"
#include "runtime/remote/order.hpp"
#include "runtime/remote/protocol.hpp"
#include "runtime/remote/staged_reads.hpp"
#include "runtime/remote_backend.hpp"

namespace ingot::runtime::remote {
namespace {

// Cached plans are dropped when they take more than this part of the limit, as an allocation cannot drop them.
constexpr std::int64_t limit_over_plans = 4;
// Idle buffers leave this part of the limit to the scratch of a new plan, which only the server knows.
constexpr std::int64_t limit_over_unknown_scratch = 4;

std::uint64_t id_of(const void* memory) { return std::bit_cast<std::uintptr_t>(memory); }

class Client final : public RemoteBackend {
 public:
  Client(const Address& address, std::string_view device)
      : link_(address, device), name_(fmt::format("remote://{}/{}", address.text(), link_.welcome().device())) {
    if (link_.welcome().target().empty()) return;
    target_ = ir::target_from_json(ir::JsonDocument(name_, link_.welcome().target()).root());
  }

  std::string name() const override { return name_; }
  bool is_lost() const override { return link_.is_lost(); }
  const ir::Target* planned_target() const override { return target_ ? &*target_ : nullptr; }
  std::int64_t memory_limit() const override { return link_.memory_limit(); }
  Traffic traffic() const override { return link_.traffic(); }
  std::string description() const override { return link_.welcome().description(); }
  bool accelerates(DType dtype) const override { return is_in(link_.welcome().accelerated_types(), dtype); }
  bool computes(DType dtype) const override { return is_in(link_.welcome().computed_types(), dtype); }
  bool is_software() const override { return link_.welcome().is_software(); }

  void add_served(Stats& stats) override {
    link_.catch_up();
    const wire::Counts counts = link_.counts();
    stats.compiles += static_cast<std::int64_t>(counts.compiles());
    stats.cache_loads += static_cast<std::int64_t>(counts.cache_loads());
    stats.fallbacks += static_cast<std::int64_t>(counts.fallbacks());
    stats.tunings += static_cast<std::int64_t>(counts.tunings());
    stats.launches += static_cast<std::int64_t>(counts.launches());
    stats.allocations += static_cast<std::int64_t>(counts.allocations());
  }

  void* allocate(std::size_t size) override {
    const auto bytes = static_cast<std::int64_t>(size);
    Link::Turn turn(link_);
    if (!turn.try_charge(buffer_cost(bytes))) return nullptr;
    const std::uint64_t id = ++last_buffer_;
    wire::Request request;
    request.mutable_allocate()->set_buffer(id);
    request.mutable_allocate()->set_bytes(size);
    turn.send(std::move(request));
    buffer_costs_[id] = buffer_cost(bytes);
    return std::bit_cast<void*>(id);
  }

  void release(void* memory) noexcept override {
    wire::Request request;
    request.set_release(id_of(memory));
    Link::Turn turn(link_);
    turn.give_up(std::move(request), buffer_costs_.extract(id_of(memory)).mapped());
  }

  std::uint32_t* allocate_flags(std::size_t count) override {
    const std::int64_t blocks = ir::ceil_div(static_cast<std::int64_t>(count), flags_per_block);
    make_room_for(blocks * flag_block_cost);
    Link::Turn turn(link_);
    charge(turn, blocks * flag_block_cost, "checking indices");
    wire::Request request;
    request.mutable_add_flags();
    for (std::int64_t i = 0; i < blocks; ++i) turn.send(request);
    return link_.flags().add(static_cast<std::size_t>(blocks * flags_per_block));
  }

  void upload(void* to, std::span<const std::byte> from) override {
    const auto most = static_cast<std::size_t>(std::min(chunk_bytes, link_.message_limit() / 2));
    Link::Turn turn(link_);
    while (!from.empty()) {
      wire::Request request;
      wire::Upload& chunk = *request.mutable_upload();
      chunk.set_buffer(id_of(to));
      chunk.set_data(from.data(), std::min(most, from.size()));
      from = from.subspan(chunk.data().size());
      chunk.set_has_more(!from.empty());
      turn.send(std::move(request));
    }
  }

  void download(std::span<std::byte> to, const void* from) override { link_.await(*ask_for(to, from)); }
  void wait() override { link_.settle(); }

  void* allocate_pinned(std::size_t bytes) override { return std::malloc(bytes); }

  void release_pinned(void* memory) noexcept override {
    staged_reads_.forget(memory);
    std::free(memory);
  }

  void queue_upload(void* to, std::span<const std::byte> from) override {
    staged_reads_.await(from.data());
    upload(to, from);
  }

  void queue_download(std::span<std::byte> to, const void* from) override {
    staged_reads_.add(to.data(), ask_for(to, from));
  }

  // Nothing is borrowed, and an upload keeps a copy. So only a staged read has use for the caller's memory.
  std::unique_ptr<Event> mark() override { return staged_reads_.mark(); }

  std::unique_ptr<Executable> prepare(std::shared_ptr<const ir::Graph> graph, Preparation preparation,
                                      Counters& /*counters*/) override {
    return std::make_unique<Plan>(*this, draw_up_order(std::move(graph), planned_target(), preparation));
  }

 private:
  /// While it lives, the server has the plan. It is the server that counts its launches, and tunes it when it is hot.
  class Plan final : public Executable {
   public:
    Plan(Client& client, Order order)
        : client_(client),
          id_(++client.last_plan_),
          cost_(client.place(id_, order)),
          graph_(std::move(order.graph)),
          variables_(variable_nodes(*graph_)) {
      storage = std::move(order.storage);
      bindings_.resize(storage.slots.size() + variables_.size());
    }
    ~Plan() override { client_.forget(id_, cost_); }
    Plan(const Plan&) = delete;
    Plan& operator=(const Plan&) = delete;

    void run(const Frame& frame) const override {
      Link& link = client_.link_;
      client_.leave_room_for_scratch(is_new_.exchange(false));
      link.keep_pace();
      wire::Request request;
      wire::Run& run = *request.mutable_run();
      run.set_plan(id_);
      Link::Turn turn(link);
      std::uint32_t place = 0;
      const auto bind = [&](std::uint64_t value) {
        if (std::exchange(bindings_[place], value) != value) {
          run.add_places(place);
          run.add_values(value);
        }
        ++place;
      };
      for (const void* memory : frame.memory.first(storage.slots.size())) bind(id_of(memory));
      for (const ir::NodeId node : variables_) {
        const bool is_number = (*graph_)[node].op == ir::Op::Number;
        bind(is_number ? frame.words[node] : link.flags().number_of(frame.words[node]));
      }
      turn.send(std::move(request));
    }

   private:
    Client& client_;
    std::uint64_t id_;
    std::int64_t cost_;
    std::shared_ptr<const ir::Graph> graph_;
    std::vector<ir::NodeId> variables_;
    mutable std::vector<std::uint64_t> bindings_;  // as the server has them. A Turn guards them
    mutable std::atomic<bool> is_new_ = true;
  };

  static bool is_in(std::uint32_t types, DType dtype) { return (types >> static_cast<int>(dtype) & 1) != 0; }

  void make_room_for(std::int64_t cost) const {
    if (cost > link_.spare_bytes() || plan_bytes_ > memory_limit() / limit_over_plans) make_room();
  }

  // The server cannot tell an idle buffer from one in use.
  void leave_room_for_scratch(bool is_plan_new) const {
    const auto known = static_cast<std::int64_t>(link_.counts().most_scratch_bytes());
    const std::int64_t guessed = is_plan_new ? memory_limit() / limit_over_unknown_scratch : 0;
    if (link_.spare_bytes() < std::max(known, guessed)) release_idle_buffers();
  }

  void charge(Link::Turn& turn, std::int64_t cost, const char* purpose) const {
    if (turn.try_charge(cost)) return;
    fail(Error::Kind::OutOfMemory, "{} is out of memory: {} bytes are wanted for {}, with {} in use and a limit of {}",
         name_, cost, purpose, memory_limit() - link_.spare_bytes(), memory_limit());
  }

  // A graph's runs are smaller than its text, so they fit too.
  void require_sendable(const wire::Request& request, const ir::Graph& graph) const {
    if (graph.size() > ir::max_json_nodes) {
      fail(Error::Kind::Unsupported, "{} takes graphs of up to {} operations, not {}: flush more often", name_,
           ir::max_json_nodes, graph.size());
    }
    if (std::cmp_less_equal(request.ByteSizeLong(), link_.message_limit())) return;
    fail(Error::Kind::Unsupported,
         "{} takes messages of up to {} bytes, and a graph of {} operations has {}: flush more often, or raise the "
         "server's --message-limit",
         name_, link_.message_limit(), graph.size(), request.ByteSizeLong());
  }

  /// Returns what the plan costs.
  std::int64_t place(std::uint64_t plan, const Order& order) {
    wire::Request request = prepare_request(plan, order);
    require_sendable(request, *order.graph);
    const std::int64_t cost = plan_cost(request.prepare().ByteSizeLong());
    make_room_for(cost);
    Link::Turn turn(link_);
    charge(turn, cost, "a plan");
    turn.send(std::move(request));
    plan_bytes_ += cost;
    return cost;
  }

  void forget(std::uint64_t plan, std::int64_t cost) noexcept {
    wire::Request request;
    request.set_forget(plan);
    Link::Turn(link_).give_up(std::move(request), cost);
    plan_bytes_ -= cost;
  }

  std::shared_ptr<Answer> ask_for(std::span<std::byte> to, const void* from) {
    wire::Request request;
    request.mutable_download()->set_buffer(id_of(from));
    request.mutable_download()->set_bytes(to.size());
    return link_.ask(std::move(request), to);
  }

  Link link_;
  std::string name_;
  std::optional<ir::Target> target_;
  StagedReads staged_reads_{link_};
  std::atomic<std::uint64_t> last_plan_ = 0;
  std::atomic<std::int64_t> plan_bytes_ = 0;
  // A Turn guards these.
  std::uint64_t last_buffer_ = 0;
  std::map<std::uint64_t, std::int64_t> buffer_costs_;
};

// The name is not shown, since someone may have put a secret into it.
PlugInBackend* open(std::string_view rest) {
  const std::size_t slash = rest.find('/', 2);
  const std::string_view device = slash == std::string_view::npos ? "" : rest.substr(slash + 1);
  const std::optional<Address> address =
      rest.starts_with("//") ? Address::parse(rest.substr(2, slash - 2)) : std::nullopt;
  if (!address || address->port == 0 ||
      device.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789:") != device.npos) {
    fail(Error::Kind::Device,
         R"(a remote device's name is "remote://HOST:PORT/DEVICE", such as "remote://127.0.0.1:7411/cuda:0". )"
         "The token goes in INGOT_TOKEN");
  }
  return new Client(*address, device);
}

}  // namespace
}  // namespace ingot::runtime::remote

ingot::runtime::PlugInBackend* ingot_open_backend(std::string_view rest) { return ingot::runtime::remote::open(rest); }
