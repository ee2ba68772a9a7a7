// A group of primitives that runs as one kernel, or as a few with scratch.
#pragma once
#include <optional>
#include <vector>

#include "fusion/domain.hpp"

namespace ingot::fusion {

/// Without a domain it is elementwise, and its outputs may differ in size.
///
/// With one, every reduction has that domain, and every output is either element-sized (domain.size()) or row-sized
/// (domain.rows()). Whatever element or row reads a reduction's result reads that of its own row. On a GPU there may
/// also be scans along those rows. Each is read either at each element itself or at its mirror image; see
/// row_scans.hpp.
///
/// Instead of a domain it may have an anchor: one update, scan or sort, whose operands are computed as they are read.
/// An update is the only output. The outputs of the others have the anchor's size, and read it only at their own
/// element.
///
/// The anchor may also be a Matmul, and is then the last of up to `max_siblings`, which have one left operand, shape
/// and type. An output of theirs may be *turned*: Permutes and Reshapes of a node that reads them at its own element.
/// On a GPU, a left operand of one row may read reductions. Then there is a domain too, which has one row.
/// Or reductions with one pass follow the products, and the domain is of their elements: see product_reductions.hpp.
///
/// Or the anchor is the last product of an attention, which attention.hpp describes.
///
/// An output may be given the buffer of an input of its size that is read nowhere but at the element being written. So
/// a schedule does all the loads for an element before its stores, and never loads that element again. With a sort
/// or a mirrored scan, none is; with an update, only one that just the base reads; with products, none that their
/// operands read.
struct Optimization {
  ir::Graph graph;
  std::optional<Domain> domain;
  ir::NodeId anchor = ir::no_node;
  std::vector<ir::NodeId> sources;  ///< for each node, the node of the planned graph that it comes from
  std::vector<int> slots;           ///< for each Input and output, its place in the plan's Storage
};

inline constexpr int max_siblings = 4;

/// Which of the two it is, if there are both products and a domain.
bool has_norm_in_front(const Optimization& optimization);
bool reduces_products(const Optimization& optimization);

/// A load: element `index` of an Input.
struct Access {
  ir::NodeId input;
  ir::Index index;
};

/// The distinct loads that computing `roots` at element `at` takes, short of what is behind a reduction or an anchor.
std::vector<Access> accesses(const ir::Graph& graph, ir::Indices& indices, std::span<const ir::NodeId> roots,
                             ir::Index at);

/// The same, and also the elements that it reads of reductions and anchors.
std::vector<Access> reads(const ir::Graph& graph, ir::Indices& indices, std::span<const ir::NodeId> roots,
                          ir::Index at);

/// The Inputs that roots of one size read at their own element.
std::vector<ir::NodeId> inputs_in_step(const ir::Graph& graph, std::span<const ir::NodeId> roots);

/// For each node, those that read it and that an output needs, from the last to the first.
std::vector<std::vector<ir::NodeId>> find_readers(const ir::Graph& graph);

/// The first node behind a chain of Permutes and Reshapes, which may be empty.
ir::NodeId behind_turns(const ir::Graph& graph, ir::NodeId id);
/// The element of a node that element `at` of that first one becomes.
ir::Index turned_index(const ir::Graph& graph, ir::Indices& indices, ir::NodeId id, ir::Index at);

/// The nodes that an optimization computes at each of `extent` elements or rows: outputs, and the operands of
/// reductions and anchors.
std::vector<ir::NodeId> roots_of_size(const ir::Graph& graph, std::int64_t extent);

/// The distinct sizes of those.
std::vector<std::int64_t> root_sizes(const ir::Graph& graph);

}  // namespace ingot::fusion
