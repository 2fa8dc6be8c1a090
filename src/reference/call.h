#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "epilogue/graph.h"
#include "reference/entries.h"
#include "reference/interval.h"
#include "reference/resident_tensor.h"
#include "stiletto/arguments.h"

namespace stiletto::reference {

// The epilogue of one call, with all that it reads apart from the sums over K, and where its results go.
struct Call {
  struct Input {
    ResidentTensor elements;
    std::optional<double> value = {};        // In place of the elements, if it is passed by value.
    std::optional<std::size_t> output = {};  // Which the elements are, so that their rows may be scattered.

    double at(std::int64_t entry, std::int64_t row, std::int64_t column) const {
      return value ? *value : elements.at(entry, row, column);
    }
  };

  struct Output {
    TensorView view;  // Of shape [batch, rows, columns], with a batch of 1 if the entries share its rows.
    Pieces pieces;
    bool is_shared = false;

    ResidentTensor on_host() const { return {view, view.shape, pieces}; }
  };

  // A row of an output's view.
  struct Place {
    std::int64_t entry, row;
  };

  // Throws if the arguments do not fit the problem.
  Call(const GemmProblem& problem, const GemmArguments& arguments);

  // Makes the codes of each `quantize` follow from the scales that are stored beside them. A scale may be off by a
  // rounding, and codes are right only if they suit the scale that their reader will use.
  void take_scales_as_stored();

  // Throws unless the view can be that output.
  Output output_of(std::size_t index, const TensorView& view, const Pieces& pieces) const;

  // Where an entry's row of an output is stored, if anywhere; and which of its columns, as the graph counts them.
  std::optional<Place> place_of(std::size_t output, std::int64_t entry, std::int64_t row) const;
  Range written_columns(std::size_t output, std::int64_t row) const;

  epilogue::Graph graph;
  Precision precision;
  std::vector<bool> follows_rows;    // For each node, whether it has a row for each of the product's.
  int parts = 1;                     // Of `acc`: 2 if it is complex.
  std::complex<double> alpha, beta;  // Alpha is 1 if the sums include it, and beta is 0 without C.
  Form d_form;
  ResidentTensor c;
  std::vector<Input> inputs;
  std::vector<Output> outputs;

 private:
  void add_input(const EpilogueInput& input, const Inputs& given);

  const GemmProblem& problem_;
  std::optional<ResidentTensor> scatter_;
};

}  // namespace stiletto::reference
