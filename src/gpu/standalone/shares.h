// Which columns of a row each thread of a team works out.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "gpu/standalone/layout.h"
#include "gpu/standalone/tensors.h"

namespace stiletto::gpu::standalone {

// Neighbouring columns. Each is the thread's if its condition holds and it lies within the row.
struct Share {
  Column first;
  std::vector<std::string> conditions;
  int number = 0;  // Among the thread's shares of the row.
};

// An empty condition always holds.
std::string all_of(std::initializer_list<std::string> conditions);

class Shares {
 public:
  Shares(const Layout& layout, const Tensors& tensors, Statements& statements)
      : layout_(layout), tensors_(tensors), statements_(statements) {}

  // Whether a value has at most one column for each segment. That is the first lane's, and needs no sweep.
  bool is_single(const Grain& grain) const;

  // For a sweep that loops.
  std::string loop_header(std::int64_t width) const;

  // Those that a thread has at one time.
  std::vector<Share> of(const Grain& grain);

 private:
  std::string threads_text(std::int64_t width) const;
  Share own_packet(std::int64_t width, int number);

  const Layout& layout_;
  const Tensors& tensors_;
  Statements& statements_;
};

}  // namespace stiletto::gpu::standalone
