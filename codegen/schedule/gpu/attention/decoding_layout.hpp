// How threads and workgroups share the keys of a few rows.
#pragma once
#include "codegen/schedule/attention.hpp"

namespace ingot::codegen::gpu {

/// A thread's part of a key or a value: runs, between which lie those of the rest of its team.
struct HeadShare {
  int lanes = 1, runs = 1;

  int each() const { return lanes * runs; }
};

struct DecodingLayout {
  int threads = 1;
  int team = 1;                   ///< neighbouring threads that share a key
  int neighbours = 1;             ///< threads, in whole teams, that merge by shuffles
  int rows = 1;                   ///< of a workgroup
  int team_keys = 1;              ///< in one step
  std::vector<HeadShare> depths;  ///< for each score
  HeadShare width;
  std::int64_t splits = 1;    ///< workgroups that take turns at the steps of the same rows
  bool is_clustered = false;  ///< they are a cluster, and so need no second launch

  int step_keys() const { return threads / team * team_keys; }
  int parts() const { return threads / neighbours; }
  int room() const { return width.each() * team; }  ///< for a row's sums
};

/// The likeliest first. There is always one.
std::vector<DecodingLayout> decoding_layouts(const Problem& problem, const Attention& attention);

/// The longest head that a kernel for this one has room for.
int head_room(const Problem& problem, std::int64_t extent);

}  // namespace ingot::codegen::gpu
