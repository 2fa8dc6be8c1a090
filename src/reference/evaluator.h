// The value of any node at any columns of a row, straight from the node's definition: a node asks its operands for the
// columns that it needs, and keeps what it has found until it is asked about another row.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "reference/call.h"
#include "reference/error_model.h"
#include "reference/interval.h"
#include "reference/rounder.h"
#include "reference/total.h"

namespace stiletto::reference {

// Some rows of a matrix, row-major.
template <class Elements>
struct Rows {
  std::int64_t first = 0, columns = 0;
  Elements elements;

  auto* operator[](std::int64_t row) { return elements.data() + (row - first) * columns; }
  const auto* operator[](std::int64_t row) const { return elements.data() + (row - first) * columns; }
};

// What is in hand of one entry of the batch. Evaluators take sums and reductions from here, and never form them.
struct Scene {
  const Call& call;
  const ErrorModel* model;  // Null if only true values are wanted.
  std::int64_t entry = 0;
  Rows<std::span<const Sum>> sums = {};
  std::vector<Rows<std::vector<Reduced>>> reduced = {};  // By node.
};

// How wrong the sums over K and the reductions are taken to be.
struct Doubt {
  double share = 1;          // Of the likely error. Infinity stands for the worst.
  bool only_steady = false;  // Of a sum over K, only the error that it may have in common with its neighbours.
  bool operator==(const Doubt&) const = default;
};

// Number is double, for the true value; or Interval, for all that a right engine may hold. Each thread has its own.
template <class Number>
class Evaluator {
 public:
  // Nodes that no doubt touches are the same for all evaluators, and are left to `partner` if there is one.
  explicit Evaluator(const Scene& scene, Doubt doubt = {}, Evaluator* partner = nullptr);

  void assume(Doubt doubt);
  void forget();  // The scene has changed.

  // The result is indexed by column, and is valid at `columns` until the next call.
  const Number* evaluate(epilogue::NodeId node, std::int64_t row, Columns columns);
  std::span<const Number> evaluate(epilogue::NodeId node, std::int64_t row);

 private:
  struct Memo {
    bool is_in_doubt = false;
    std::int64_t row = -1;
    std::uint64_t stamp = 0;  // The columns that have it are known.
    std::vector<std::uint64_t> stamps = {};
    std::vector<Number> values = {};
    std::vector<std::int64_t> missing = {}, sources = {}, targets = {};
    std::optional<Rounder> rounder = {};
  };
  struct Work {
    std::int64_t row;
    Columns columns;
    Memo& memo;
    epilogue::NodeId node;
  };

  Number given(double value) const;
  Number sum_at(std::int64_t row, std::int64_t column) const;
  Number complex_part(std::int64_t row, std::int64_t column) const;
  Number combined(epilogue::Primitive primitive, const Number& x, const Number& y) const {
    return apply(primitive, x, y, {}, scene_.call.precision);
  }
  Strided<Number> broadcast(epilogue::NodeId operand, const Work& work);
  template <class Source>
  void gather(epilogue::NodeId operand, std::int64_t row, const Work& work, Source source_of);

  void compute(const epilogue::Accumulator& accumulator, const Work& work);
  void compute(const epilogue::Load& load, const Work& work);
  void compute(const epilogue::Lookup& lookup, const Work& work);
  void compute(const epilogue::Constant& constant, const Work& work);
  void compute(const epilogue::Index& index, const Work& work);
  void compute(const epilogue::Random& random, const Work& work);
  void compute(const epilogue::Apply& step, const Work& work);
  void compute(const epilogue::Cast& cast, const Work& work);
  void compute(const epilogue::Take& take, const Work& work);
  void compute(const epilogue::Join& join, const Work& work);
  void compute(const epilogue::Reduce& reduce, const Work& work);
  void compute(const epilogue::Spread& spread, const Work& work);
  void compute(const epilogue::Scale& scale, const Work& work);

  const Scene& scene_;
  const epilogue::Graph& graph_;
  Doubt doubt_;
  Evaluator* partner_;
  std::vector<Memo> memos_;
  std::vector<std::int64_t> all_columns_;
};

extern template class Evaluator<double>;
extern template class Evaluator<Interval>;

}  // namespace stiletto::reference
