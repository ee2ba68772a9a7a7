#include "distributed/averaging.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include "ingot/views.hpp"
#include "tensor/composite.hpp"
#include "tensor/promotion.hpp"

namespace ingot::distributed {
namespace {

using Lines = std::vector<std::string>;

std::string line_of(const History& leaf) {
  return fmt::format("{} as {}", leaf.mark->label, ir::to_string(leaf.primitive.dtype, leaf.primitive.shape));
}

Lines lines_after_heading(const std::string& text) {
  Lines lines;
  std::istringstream in(text.substr(text.find('\n') + 1));
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

/// Names a leaf that is among `these` and not among `those`.
std::string first_extra(const std::multiset<std::string>& these, const std::multiset<std::string>& those) {
  Lines extra;
  std::ranges::set_difference(these, those, std::back_inserter(extra));
  return extra.empty() ? "no such one" : extra[0];
}

void check_same_leaves(const Call& call, const Lines& of_first, const Lines& of_other, std::size_t other_rank) {
  const std::multiset<std::string> first(of_first.begin(), of_first.end()), other(of_other.begin(), of_other.end());
  if (first == other) return;
  call.refuse("the ranks disagree on what has a gradient: rank 0 has {}, but rank {} has {}{}",
              first_extra(first, other), other_rank, first_extra(other, first),
              first.size() == other.size() ? "" : ". For parameters that only some ranks use, call grad()");
}

DType sent_type(const History& leaf) { return working_type(leaf.primitive.dtype); }

bool travel_together(const History& a, const History& b) {
  return a.mark->route.channel == b.mark->route.channel && sent_type(a) == sent_type(b);
}

}  // namespace

Averaging::Averaging(const Call& call, const Leaves& leaves)
    : call_(call), meeting_(call_, leaves.front()->mark->route.timeout) {
  fill_buckets(in_common_order(leaves));
  meeting_.commit();
}

// After a pass that threw, an only rank goes on. Any other might wait for ever, so its meeting keeps the buckets.
Averaging::~Averaging() {
  try {
    if (World::get().size() == 1) finish_sending();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the pass is throwing its own error
  }
}

// Ranks that took different branches find their gradients in different orders. All follow rank 0's.
Leaves Averaging::in_common_order(const Leaves& leaves) {
  std::string text = grad_mode() == GradMode::Off ? "a backward pass\n" : "a backward pass with create_graph\n";
  for (const auto& leaf : leaves) text += line_of(*leaf) + '\n';
  const std::vector<std::string> texts = meeting_.exchange(text);
  if (texts.size() == 1) return leaves;

  meeting_.check_headings(texts);
  const Lines order = lines_after_heading(texts[0]);
  for (std::size_t rank = 1; rank < texts.size(); ++rank) {
    check_same_leaves(call_, order, lines_after_heading(texts[rank]), rank);
  }
  std::multimap<std::string, std::shared_ptr<History>> by_line;
  for (const auto& leaf : leaves) by_line.emplace(line_of(*leaf), leaf);
  Leaves ordered;
  for (const std::string& line : order) ordered.push_back(by_line.extract(by_line.lower_bound(line)).mapped());
  return ordered;
}

void Averaging::fill_buckets(const Leaves& leaves) {
  bool is_full = true;
  for (const auto& leaf : leaves) {
    if (is_full || !travel_together(*leaf, *buckets_.back().leaves[0])) buckets_.emplace_back();
    Bucket& bucket = buckets_.back();
    bucket.leaves.push_back(leaf);
    bucket.size += leaf->primitive.size();
    leaf->mark->route.channel->check_count(call_, bucket.size);
    is_full = bucket.size * ir::size_of(sent_type(*leaf)) >= leaf->mark->bucket_bytes;
  }
}

void Averaging::add(const std::shared_ptr<History>& leaf, Tensor gradient) {
  gradients_[leaf.get()] = gradient.defined() ? std::move(gradient) : zero_gradient(*leaf);
  send_whole_buckets();
}

void Averaging::send_whole_buckets() {
  for (; sent_ < buckets_.size(); ++sent_, ready_ = 0) {
    Bucket& bucket = buckets_[sent_];
    while (ready_ < bucket.leaves.size() && gradients_.contains(bucket.leaves[ready_].get())) ++ready_;
    if (ready_ < bucket.leaves.size()) return;
    send(bucket);
  }
}

// Dividing first lets the kernel that packs do it, so that the means are views of what arrives.
void Averaging::send(Bucket& bucket) {
  const Composite call(call_);
  std::vector<Tensor> parts;
  for (const auto& leaf : bucket.leaves) {
    const Tensor gradient = std::move(gradients_.extract(leaf.get()).mapped());
    parts.push_back(reshaped(call, cast(call, gradient, sent_type(*leaf)), {gradient.size()}));
  }
  Tensor share = concat(parts) / World::get().size();
  parts.clear();
  const Route& route = bucket.leaves[0]->mark->route;
  bucket.mean = grad_mode() == GradMode::Off ? route.channel->start_sum(meeting_, std::move(share))
                                             : all_reduce(call, route, share, ReduceOp::Sum);
}

void Averaging::finish_sending() {
  std::set<const Channel*> channels;
  for (const Bucket& bucket : std::span(buckets_).first(std::exchange(sent_, 0))) {
    channels.insert(bucket.leaves[0]->mark->route.channel);
  }
  for (const Channel* channel : channels) channel->finish();
}

std::map<std::shared_ptr<History>, Tensor> Averaging::finish() {
  for (const Bucket& bucket : std::span(buckets_).subspan(sent_)) {
    for (const auto& leaf : bucket.leaves) {
      if (!gradients_.contains(leaf.get())) gradients_[leaf.get()] = zero_gradient(*leaf);
    }
  }
  send_whole_buckets();
  finish_sending();
  meeting_.conclude();

  const Composite call(call_);
  std::map<std::shared_ptr<History>, Tensor> means;
  for (const Bucket& bucket : buckets_) {
    for (std::int64_t start = 0; const auto& leaf : bucket.leaves) {
      const ir::Primitive& like = leaf->primitive;
      const Tensor part = slice(bucket.mean, 0, {start, start + like.size()});
      means[leaf] = cast(call, reshaped(call, part, like.shape), like.dtype);
      start += like.size();
    }
  }
  return means;
}

}  // namespace ingot::distributed
