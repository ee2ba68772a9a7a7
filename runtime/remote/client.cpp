// The device "remote://HOST:PORT/DEVICE". The stream, the plan cache and the pool work as for any device: a buffer's
// address is its id on the server, and an executable is the id of a plan there.
#include <algorithm>
#include <bit>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "ir/fail.hpp"
#include "ir/target_json.hpp"
#include "runtime/plug_in.hpp"
#include "runtime/remote/link.hpp"
#include "runtime/remote/protocol.hpp"

namespace ingot::runtime::remote {
namespace {

// Cached plans are dropped when they take more than this part of the limit, as an allocation cannot drop them.
constexpr std::int64_t limit_over_plans = 4;

std::uint64_t id_of(const void* memory) { return std::bit_cast<std::uintptr_t>(memory); }

/// Without the names and lines of the user's code, which a server has no use for.
std::string anonymous_json(ir::Graph graph) {
  for (ir::Node& node : graph.nodes) node.origin = {};
  return ir::to_json(graph).dump();
}

void describe(const Preparation& preparation, wire::Prepare& request) {
  request.set_fuse(preparation.fuse);
  request.set_is_deterministic(preparation.is_deterministic);
  request.set_is_hot(preparation.is_hot);
  request.set_spare_bytes(std::max<std::int64_t>(preparation.spare_bytes, 0));
  request.set_specialization(static_cast<std::uint32_t>(preparation.specialization));
  request.set_forced_variant(preparation.forced_variant);
}

fusion::Storage read_storage(const wire::Plan& plan, const ir::Graph& graph) {
  require_of_server(plan.slot_bytes_size() == plan.slot_inputs_size() &&
                    plan.results_size() == plan.result_slots_size());
  fusion::Storage storage{{}, std::vector(graph.nodes.size(), fusion::Storage::no_slot), {}, plan.overwrites_inputs()};
  for (int i = 0; i < plan.slot_bytes_size(); ++i) {
    const ir::NodeId input = plan.slot_inputs(i);
    require_of_server(input == ir::no_node || (input >= 0 && input < graph.size() && graph[input].op == ir::Op::Input));
    require_of_server(std::cmp_less_equal(plan.slot_bytes(i), 8 * ir::max_elements));
    const int slot = storage.add_slot({static_cast<std::int64_t>(plan.slot_bytes(i)), input});
    if (input != ir::no_node) storage.slot_of[input] = slot;
  }
  for (int i = 0; i < plan.results_size(); ++i) {
    require_of_server(plan.results(i) < graph.nodes.size() && plan.result_slots(i) < storage.slots.size());
    storage.slot_of[storage.results.emplace_back(plan.results(i))] = static_cast<int>(plan.result_slots(i));
  }
  require_of_server(std::ranges::none_of(graph.outputs, [&](ir::NodeId id) { return storage.slot_of[id] < 0; }));
  return storage;
}

/// Stand-ins for the server's flags, raised when a reply says so.
class Flags {
 public:
  std::uint32_t* add(std::size_t count) {
    const std::scoped_lock lock(mutex_);
    auto* flags = new std::uint32_t[count]();
    first_numbers_[id_of(flags)] = flags_.size();
    for (std::size_t i = 0; i < count; ++i) flags_.push_back(flags + i);
    return flags;
  }

  std::uint64_t number_of(std::uint64_t address) const {
    const std::scoped_lock lock(mutex_);
    const auto& [start, first] = *std::prev(first_numbers_.upper_bound(address));
    return first + (address - start) / sizeof(std::uint32_t);
  }

  void raise(std::uint32_t number) {
    const std::scoped_lock lock(mutex_);
    require_of_server(number < flags_.size());
    *flags_[number] = 1;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::uint32_t*> flags_;
  std::map<std::uint64_t, std::uint64_t> first_numbers_;  // by the address of an allocation
};

class Client final : public PlugInBackend {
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

  void* allocate(std::size_t size) override {
    const auto bytes = static_cast<std::int64_t>(size);
    Link::Turn turn(link_);
    if (!turn.try_charge(buffer_cost(bytes))) return nullptr;
    const std::uint64_t id = ++last_buffer_;
    wire::Request request;
    request.mutable_allocate()->set_buffer(id);
    request.mutable_allocate()->set_bytes(size);
    turn.send(request);
    buffer_costs_[id] = buffer_cost(bytes);
    return std::bit_cast<void*>(id);
  }

  void release(void* memory) noexcept override {
    wire::Request request;
    request.set_release(id_of(memory));
    Link::Turn turn(link_);
    turn.give_up(request, buffer_costs_.extract(id_of(memory)).mapped());
  }

  std::uint32_t* allocate_flags(std::size_t count) override {
    const std::int64_t blocks = ir::ceil_div(static_cast<std::int64_t>(count), flags_per_block);
    make_room_for(blocks * flag_block_cost);
    Link::Turn turn(link_);
    charge(turn, blocks * flag_block_cost, "checking indices");
    wire::Request request;
    request.mutable_add_flags();
    for (std::int64_t i = 0; i < blocks; ++i) turn.send(request);
    return flags_.add(static_cast<std::size_t>(blocks * flags_per_block));
  }

  void upload(void* to, std::span<const std::byte> from) override {
    const auto most = static_cast<std::size_t>(std::min(chunk_bytes, link_.message_limit() / 2));
    wire::Request request;
    wire::Upload& chunk = *request.mutable_upload();
    chunk.set_buffer(id_of(to));
    Link::Turn turn(link_);
    ++queued_;
    while (!from.empty()) {
      chunk.set_data(from.data(), std::min(most, from.size()));
      from = from.subspan(chunk.data().size());
      chunk.set_has_more(!from.empty());
      turn.send(request);
    }
  }

  void download(std::span<std::byte> to, const void* from) override {
    wire::Request request;
    request.mutable_download()->set_buffer(id_of(from));
    request.mutable_download()->set_bytes(to.size());
    settle(request, to);
  }

  void wait() override {
    if (settled_ == queued_ && !is_lost()) return;  // as after a download
    wire::Request request;
    request.mutable_wait();
    settle(request, {});
  }

  std::unique_ptr<Executable> prepare(std::shared_ptr<const ir::Graph> graph, Preparation preparation,
                                      Counters& counters) override {
    counters_ = &counters;
    wire::Request request;
    wire::Prepare& wanted = *request.mutable_prepare();
    wanted.set_plan(++last_plan_);
    describe(preparation, wanted);
    const std::shared_ptr<const Name> earlier = find_name(*graph);
    if (earlier) {
      wanted.set_like(earlier->id);
    } else {
      wanted.set_json(anonymous_json(*graph));
      require_sendable(request, *graph);
    }
    const std::int64_t cost = earlier ? earlier->cost : plan_cost(std::ssize(wanted.json()));
    if (preparation.is_hot && cost > link_.spare_bytes()) return nullptr;
    if (!preparation.is_hot) make_room_for(cost);
    const wire::Reply reply = ask_for_plan(request, cost);
    if (!reply.has_plan()) return nullptr;
    return std::make_unique<Plan>(add_name(std::move(graph), wanted.plan(), cost), reply.plan());
  }

 private:
  /// While it lives, the server has the plan.
  struct Name {
    Client& client;
    std::shared_ptr<const ir::Graph> graph;
    std::uint64_t id;
    std::int64_t cost;

    ~Name() { client.forget(*this); }
  };

  class Plan final : public Executable {
   public:
    Plan(std::shared_ptr<const Name> name, const wire::Plan& plan)
        : name_(std::move(name)), variables_(variable_nodes(*name_->graph)) {
      storage = read_storage(plan, *name_->graph);
      launches = static_cast<std::int64_t>(plan.launches());
      is_provisional = plan.is_provisional();
      bindings_.resize(storage.slots.size() + variables_.size());
    }

    void run(const Frame& frame) const override {
      Client& client = name_->client;
      wire::Request request;
      wire::Run& run = *request.mutable_run();
      run.set_plan(name_->id);
      client.link_.keep_pace();
      Link::Turn turn(client.link_);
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
        const bool is_number = (*name_->graph)[node].op == ir::Op::Number;
        bind(is_number ? frame.words[node] : client.flags_.number_of(frame.words[node]));
      }
      ++client.queued_;
      turn.send(request);
    }

   private:
    std::shared_ptr<const Name> name_;
    std::vector<ir::NodeId> variables_;
    mutable std::vector<std::uint64_t> bindings_;  // as the server has them. A Turn guards them
  };

  static bool is_in(std::uint32_t types, DType dtype) { return (types >> static_cast<int>(dtype) & 1) != 0; }

  void make_room_for(std::int64_t cost) const {
    if (cost > link_.spare_bytes() || plan_bytes_ > memory_limit() / limit_over_plans) make_room();
  }

  void charge(Link::Turn& turn, std::int64_t cost, const char* purpose) const {
    if (turn.try_charge(cost)) return;
    fail(Error::Kind::OutOfMemory, "{} is out of memory: {} bytes are wanted for {}, with {} in use and a limit of {}",
         name_, cost, purpose, memory_limit() - link_.spare_bytes(), memory_limit());
  }

  // A graph's runs are smaller than its text, so they fit too.
  void require_sendable(const wire::Request& request, const ir::Graph& graph) const {
    if (std::cmp_less_equal(request.ByteSizeLong(), link_.message_limit())) return;
    fail(Error::Kind::Unsupported,
         "{} takes messages of up to {} bytes, and a graph of {} operations has {}: flush more often, or raise the "
         "server's --message-limit",
         name_, link_.message_limit(), graph.size(), request.ByteSizeLong());
  }

  /// The cost stays charged if the reply has a plan.
  wire::Reply ask_for_plan(const wire::Request& request, std::int64_t cost) {
    Link::Exchange exchange(link_);
    {
      Link::Turn turn(link_);
      charge(turn, cost, "a plan");
      turn.send(request);
    }
    wire::Reply reply = exchange.receive();
    if (!reply.has_plan()) Link::Turn(link_).refund(cost);
    take_news(reply);
    require_of_server(reply.has_plan() || request.prepare().is_hot());
    return reply;
  }

  /// Sends a request that waits for all before it.
  void settle(const wire::Request& request, std::span<std::byte> data) {
    Link::Exchange exchange(link_);
    const std::int64_t before = [&] {
      Link::Turn turn(link_);
      turn.send(request);
      return queued_.load();
    }();
    do {
      const wire::Reply reply = exchange.receive();
      take_news(reply);
      require_of_server(reply.data().size() <= data.size() && reply.data().empty() == data.empty());
      std::ranges::copy(std::as_bytes(std::span(reply.data())), data.begin());
      data = data.subspan(reply.data().size());
    } while (!data.empty());
    settled_ = before;
  }

  void take_news(const wire::Reply& reply) {
    for (const std::uint32_t number : reply.raised_flags()) flags_.raise(number);
    if (Counters* counters = counters_; counters != nullptr && reply.has_counts()) {
      counters->compiles += static_cast<std::int64_t>(reply.counts().compiles());
      counters->cache_loads += static_cast<std::int64_t>(reply.counts().cache_loads());
      counters->fallbacks += static_cast<std::int64_t>(reply.counts().fallbacks());
      counters->tunings += static_cast<std::int64_t>(reply.counts().tunings());
    }
    throw_if_failed(reply);
  }

  std::shared_ptr<const Name> find_name(const ir::Graph& graph) {
    const std::scoped_lock lock(names_mutex_);
    const auto found = names_.find(&graph);
    return found == names_.end() ? nullptr : found->second.lock();
  }

  std::shared_ptr<const Name> add_name(std::shared_ptr<const ir::Graph> graph, std::uint64_t id, std::int64_t cost) {
    auto name = std::make_shared<const Name>(*this, std::move(graph), id, cost);
    plan_bytes_ += cost;
    const std::scoped_lock lock(names_mutex_);
    names_[name->graph.get()] = name;
    return name;
  }

  void forget(const Name& name) noexcept {
    wire::Request request;
    request.set_forget(name.id);
    Link::Turn(link_).give_up(request, name.cost);
    plan_bytes_ -= name.cost;
    const std::scoped_lock lock(names_mutex_);
    const auto found = names_.find(name.graph.get());
    if (found != names_.end() && found->second.expired()) names_.erase(found);
  }

  Link link_;
  std::string name_;
  std::optional<ir::Target> target_;
  Flags flags_;
  std::atomic<Counters*> counters_ = nullptr;           // the device's, known from its first plan on
  std::atomic<std::int64_t> queued_ = 0, settled_ = 0;  // uploads and runs; and those known to be done
  std::atomic<std::uint64_t> last_plan_ = 0;
  std::atomic<std::int64_t> plan_bytes_ = 0;
  std::mutex names_mutex_;
  std::map<const ir::Graph*, std::weak_ptr<const Name>> names_;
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
