// Which elements of its operands a node reads. An element is named by its row-major position.
#pragma once
#include <optional>

#include "ir/graph.hpp"
#include "ir/index.hpp"

namespace ingot::ir {

/// The coordinate of element `at` on one axis.
Index coordinate(Indices& indices, Index at, const Shape& shape, int axis);

/// The element of operand number `operand` that element `at` reads. Always in range: for the side of a Concat that `at`
/// is not on, it is some nearby element, and for the source of a Gather it has a new unknown. Not for operations
/// that need a schedule.
Index operand_index(Indices& indices, const Graph& graph, const Node& node, int operand, Index at);

struct Element {
  NodeId node;
  Index at;
};
/// Follows views back to the first node that is none.
Element behind_views(Indices& indices, const Graph& graph, Element element);

/// The element of a Gather's source that element `at` reads when its index is `chosen`.
Index gathered_index(Indices& indices, const Graph& graph, const Node& gather, Index at, Index chosen);

/// The element of a Concat's operand that has the coordinates of `at`, but lies at `along` on the joined axis.
Index joined_index(Indices& indices, const Graph& graph, const Node& concat, int operand, Index at, Index along);

/// When element `at` of a Concat comes from its first operand.
Below in_first_part(Indices& indices, const Graph& graph, const Node& concat, Index at);
/// The operand that such a condition picks, if the range of its index tells.
std::optional<int> known_part(const Indices& indices, const Below& first);

/// Whether an index takes even steps along each of the last two axes of a shape, as `counter` goes through that.
bool is_strided(Indices& indices, Index at, Index counter, const Shape& shape);

/// Of a Concat that has only zeros on one side: the number of the other operand.
std::optional<int> padded_operand(const Graph& graph, const Node& node);

/// The element of a Permute or a Reshape that reads element `at` of its operand.
Index viewing_index(Indices& indices, const Graph& graph, const Node& view, Index at);

/// The number of the matrix in an operand of a Matmul that matrix `batch` of the result reads.
Index batch_index(Indices& indices, const Graph& graph, const Node& product, int operand, Index batch);

}  // namespace ingot::ir
