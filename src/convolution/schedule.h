// A convolution while it is planned: the copies, products and passes so far, which will run in that order.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "convolution/array.h"
#include "convolution/planner.h"
#include "problem/pass.h"

namespace stiletto::convolution {

// What becomes of M x N sums.
struct Results {
  std::int64_t m = 0, n = 0;
  epilogue::Graph graph;
  std::vector<Located> inputs, outputs;  // An input that is passed by value, and is not the call's, is 0.
  std::int64_t batch_count = 1;
};

struct Operands {
  Source a, b;
  Address a_address, b_address;
  std::int64_t k = 0;
  std::optional<RowSpread> spread = {};
};

// A plan, and where its bindings come from.
struct Stage {
  std::shared_ptr<const Plan> plan;
  Address a = {}, b = {};
  std::vector<Address> inputs = {}, outputs = {};
};

class Schedule {
 public:
  Schedule(const LoweredConvolution& whole, const prepare::Site& site, const Planner& planner, bool may_fuse_parts)
      : whole_(whole), site_(site), planner_(planner), may_fuse_parts_(may_fuse_parts) {}

  const Geometry& geometry() const { return whole_.geometry; }
  const Contraction& whole() const { return whole_.contraction; }
  bool is_on_gpu() const { return site_.device.is_cuda(); }
  // Whether the products of phases, groups or blocks may run the epilogue.
  bool may_fuse_parts() const { return may_fuse_parts_; }

  // New room in which `axis` varies fastest, and then the others from the last on. Lines may start on 16 bytes.
  Array take(DataType type, const Extents& shape, int axis, bool aligns_lines);
  Located take_matrix(DataType type, std::int64_t rows, std::int64_t columns);

  void move(const Array& from, const Array& to);
  Array copy_of(const Array& array, int axis, bool aligns_lines);  // In such room.
  // `from` has two axes, the blocks and the places in one, for each of `count` axes of `to`, which may end within a
  // block.
  void move_from_blocks(const Array& from, const Array& to, int axis, int count);
  void copy(const prepare::Copy& copy);
  void multiply(const Operands& operands, const Results& results);
  void apply(const Results& results);  // Its graph has no accumulator.

  // Adds a word to the names of the plans.
  void note(std::string_view word);

  // A plan for each way to do the largest product, with the best way to do all else. None if any has no way.
  Offers offers() const;

 private:
  void add(Contraction contraction, Stage stage, const Results& results);

  const LoweredConvolution& whole_;
  prepare::Site site_;
  const Planner& planner_;
  bool may_fuse_parts_;
  Arena arena_;
  std::vector<Stage> stages_;
  std::string suffix_;
  Offers of_main_;  // Or of what has failed.
  std::size_t main_ = 0;
  double work_of_main_ = -1;
  bool has_failed_ = false;
};

}  // namespace stiletto::convolution
