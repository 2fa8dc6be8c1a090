// A preparation while it is planned: the steps so far, and the contraction that they leave.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "prepare/steps.h"

namespace stiletto::prepare {

inline Address address_of(Which which, Part part) {
  return {static_cast<Address::Kind>(part), static_cast<std::size_t>(which)};
}

// The fewest elements that fill a multiple of `bytes`.
i64 elements_in(int bytes, DataType type);

// The narrowest of BF16, F32 and F64 that loses nothing, or at least nothing that F32 sums would keep.
DataType exact_type(const Source& source, DataType sums);

struct Draft {
  Draft(Contraction whole, const Site& where) : contraction(std::move(whole)), site(where) {}

  Contraction contraction;
  Site site;
  std::vector<Step> before, after;  // The product.
  std::vector<std::size_t> buffer_bytes;
  std::map<Address, Address> moved;  // The bindings that the product finds in a buffer.
  int parts_of_alpha = 0;            // That have become the graph's first inputs.

  Source& source(Which which) { return which == Which::a ? contraction.a : contraction.b; }
  const Source& source(Which which) const { return which == Which::a ? contraction.a : contraction.b; }
  Address current(Address binding) const;

  // As in Preparation. None applies or changes the operand's form.
  void decode(Which which, DataType type, bool all_scales);
  void decompress(Which which);
  void gather_rows();
  void align(Which which, Part part, bool along_k);

  // Decode the operand if it has scales or zero points; or if its type has no code for 0.
  void apply_scales(Which which);
  void give_zero(Which which);

  // The elements with the zeros of a sparse operand, and their shape: one entry if all entries are the same.
  Copy copy_of(Which which) const;
  i64 entries_of(const Storage& storage) const;

  // A new buffer for a batch of matrices whose lines start on 16 bytes.
  Located take(DataType type, Coordinates shape, bool along_rows = true);

  // Adds a copy into a buffer of `type` and of its own shape, which then stands for `binding`.
  Storage rewrite(Address binding, Copy copy, DataType type, bool along_rows);
  // The same for an operand's elements, in lines of the direction that Preparation promises.
  void rewrite(Which which, Copy copy, DataType type);

  // Adds copies that have their destinations in `buffer`, which then holds the operand's elements.
  void replace(Which which, const std::vector<Copy>& copies, const Located& buffer);

  IndexList add_table(TableArguments arguments, const IndexList& from, i64 extent);
  IndexList list_of_groups(i64 extent) const;

 private:
  Coordinates shape_of(Which which, Part part) const;
  bool restarts_blocks(const Scales& scales) const;
};

std::shared_ptr<const Plan> plan_around(std::shared_ptr<const Draft> draft, std::shared_ptr<const Plan> product,
                                        std::string suffix);

}  // namespace stiletto::prepare
