// A convolution's sums often come in parts, or in another order. These functions keep the epilogue with the product
// where it cannot tell, and otherwise make it a pass of its own.
#pragma once

#include <functional>
#include <vector>

#include "convolution/schedule.h"
#include "epilogue/builder.h"

namespace stiletto::convolution {

// What an epilogue needs to know of a sum besides its value. All but the last work element by element.
enum class Needs { nothing, column, place, everything };

// Calls `produce` with results that need no more than that. If these do, it gets those of a bare product into the
// workspace, and a pass follows.
void with_results(Schedule& schedule, const Results& results, Needs most,
                  const std::function<void(const Results&)>& produce);

// The bare sums, in new room.
Results bare_results(Schedule& schedule, const Results& like);

// Declares that room as an input of the graph, and loads it.
epilogue::NodeId load_sums(epilogue::GraphBuilder& builder, const Results& bare, std::vector<Located>& inputs);

// With a node of `builder` in place of the accumulator. `inputs` has one for each that the builder declares.
Results with_sums(const Results& results, epilogue::GraphBuilder& builder, epilogue::NodeId sums,
                  std::vector<Located> inputs);

// Runs the epilogue on sums that are all 0.
void apply_to_zeros(Schedule& schedule, const Results& results);

// These take results that work element by element. The tensors keep their strides.
Results resized(const Results& results, std::int64_t m, std::int64_t n);
// Each entry of a batch gets an equal share of the columns, or of the rows.
Results in_groups(const Results& results, std::int64_t groups, bool divides_columns);

// For results that need nothing: the same, of another size and in new room.
Results in_new_room(Schedule& schedule, const Results& results, std::int64_t m, std::int64_t n);

// A matrix of the epilogue as a tensor of this shape, which has five axes.
Array as_image(const Located& matrix, const Extents& shape, bool pixel_rows);

}  // namespace stiletto::convolution
